package coll

// Play lets the tests that need colltest, which imports this package, run schedules.
var Play = play
