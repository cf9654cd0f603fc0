package main

var bugs = []bug{}
