package roster

import "context"

// hailName exists once a process on another host has wanted to probe the run.
const hailName = eventsDir + "hail"

// Hail asks the run's members to listen beyond their hosts. They listen on loopback alone for as long
// as they know of nobody elsewhere, and a newcomer probes them before it registers.
func (r *Roster) Hail(ctx context.Context) error {
	key := r.keys.run + hailName
	if found, err := r.client.Get(ctx, key); err != nil || found.Count > 0 {
		return err
	}
	_, err := r.client.Txn(ctx).If(r.current(), absent(key)).Then(r.put(key, "")).Commit()
	return err
}
