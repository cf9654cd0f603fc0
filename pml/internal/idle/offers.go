package idle

import "time"

// A program that begins a large send and waits for it at once can do its share of the copying, as if the send
// blocked. One that computes meanwhile cannot. Programs repeat themselves, so the last time foretells the next.

// NoteOffer notes that the application has begun such a send without blocking.
func (p *Policy) NoteOffer(now time.Duration) {
	// A send that has been left alone for long shows that the guess is wrong, though no poll has followed yet.
	if p.HasOffered() && now-p.offeredAt >= TakeoverDelay {
		p.followsOffers = false
	}
	p.offeredAt = now
}

// HasOffered reports that NoteFollowing is due at the next poll.
func (p *Policy) HasOffered() bool { return p.offeredAt != 0 }

// NoteFollowing notes the first poll since NoteOffer.
func (p *Policy) NoteFollowing(now time.Duration) {
	p.followsOffers, p.offeredAt = now-p.offeredAt < YieldAfter, 0
}

// FollowsOffers reports that the last one was followed by a poll at once.
func (p *Policy) FollowsOffers() bool { return p.followsOffers }
