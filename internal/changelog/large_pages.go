package changelog

import "context"

// largePages bounds the memory of unusually large pages, whose size shows only when a scan
// reaches them. Scans share an allowance. Once that is used up, they go on one at a time.
type largePages struct {
	allowance ledger
	// alone is held by the one scan that may pass the allowance, of those that wait for no consumer.
	alone chan struct{}
}

func newLargePages(allowance int64) *largePages {
	l := &largePages{alone: make(chan struct{}, 1)}
	l.allowance.give(allowance)
	return l
}

// pageClaim is what one scan holds of largePages.
type pageClaim struct {
	pages *largePages
	// inTurn is for a scan that yields to an ordered consumer. It waits for its turn, and never
	// takes alone: it could hold that while the consumer waits for an earlier scan that needs it.
	inTurn bool
	taken  int64
	exempt bool
}

func (c *pageClaim) reserve(ctx context.Context, bytes int64) (err error) {
	switch {
	case c.exempt:
		return nil
	case c.pages.allowance.take(bytes):
		c.taken += bytes
		return nil
	case c.inTurn:
		err = awaitTurn(ctx)
	default:
		select {
		case c.pages.alone <- struct{}{}:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	c.exempt = err == nil
	return err
}

func (c *pageClaim) release() {
	if c.pages.allowance.give(c.taken); c.exempt && !c.inTurn {
		<-c.pages.alone
	}
}
