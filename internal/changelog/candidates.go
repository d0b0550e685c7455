package changelog

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
)

// candidates lists each step's rows, once the deletes have been applied to the touched files.
func (p *planner) candidates(ctx context.Context, touched []span) ([]candidates, error) {
	steps, t := make([]candidates, len(p.data)), timeline{planner: p, stepsOf: map[*file][]int{}, passedBefore: []int{0}}
	for i := range steps {
		steps[i] = candidates{liveSpans(p.data[i].removed, i), liveSpans(p.data[i].added, i+1)}
		for _, by := range p.passed[i] {
			steps[i].old = append(steps[i].old, span{file: by, keysGone: true})
		}
		for _, by := range slices.Concat(p.deletes[i].added, p.deletes[i].removed) {
			t.stepsOf[by] = append(t.stepsOf[by], i)
		}
		t.passedBefore = append(t.passedBefore, t.passedBefore[i]+len(p.passed[i]))
	}
	hit := slices.DeleteFunc(touched, func(s span) bool { return len(s.file.kills) == 0 })
	flips := make([][]flip, len(hit))
	err := parallel(ctx, len(hit), quota{total: p.memory.work(), most: width(false)}, func(_ context.Context, i int) error {
		flips[i] = t.flipsOf(hit[i].file)
		return nil
	})
	for _, own := range flips {
		for _, f := range own {
			step := &steps[f.step]
			if step.old = append(step.old, f.gone); f.back.rows != nil {
				step.new = append(step.new, f.back)
			}
		}
	}
	for i, step := range steps {
		steps[i] = candidates{tidy(step.old), tidy(step.new)}
	}
	return steps, err
}

func liveSpans(files []*file, state int) []span {
	spans := wholeSpans(files)
	for i, f := range files {
		if len(f.kills) > 0 {
			spans[i].rows = roaring.Flip(f.deadAt(state), 0, uint64(f.Rows))
		}
	}
	return spans
}

// timeline says when the delete files of a batch take effect.
type timeline struct {
	*planner
	// stepsOf holds the steps at which each comes or goes.
	stepsOf map[*file][]int
	// passedBefore counts those that were passed on as events, before each step.
	passedBefore []int
}

// flip is the rows of a file that a step's delete files remove, and any that come back.
type flip struct {
	step       int
	gone, back span
}

// flipsOf follows a file through the steps that leave it in place. It carries the
// dead rows from step to step, so that a step costs only its own deletes.
func (t timeline) flipsOf(f *file) (flips []flip) {
	hitBy := map[int][]*file{}
	for by := range f.kills {
		for _, step := range t.stepsOf[by] {
			hitBy[step] = append(hitBy[step], by)
		}
	}
	var dead bitset
	var deadAt int // the state that dead is known for
	for _, step := range slices.Sorted(maps.Keys(hitBy)) {
		next := flip{step: step, gone: span{file: f, stays: true}, back: span{file: f, stays: true}}
		switch {
		case !f.liveAt(step) || !f.liveAt(step+1):
			dead = nil
			continue
		case len(t.deletes[step].removed) > 0 || len(t.passed[step]) > 0:
			before, after := f.deadAt(step), f.deadAt(step+1)
			next.gone.rows, next.back.rows, dead = roaring.AndNot(after, before), roaring.AndNot(before, after), nil
		default:
			if dead == nil || t.passedBefore[deadAt] != t.passedBefore[step] {
				dead = newBitset(f)
				dead.addAll(f.deadAt(step))
			}
			next.gone.rows, next.gone.keysGone, deadAt = roaring.New(), true, step+1
			for _, by := range hitBy[step] {
				f.kills[by].Iterate(func(position uint32) bool {
					if dead.add(position) {
						next.gone.rows.Add(position)
					}
					return true
				})
				next.gone.keysGone = next.gone.keysGone && t.deletesKeys(step, by)
			}
		}
		flips = append(flips, next)
	}
	return flips
}
