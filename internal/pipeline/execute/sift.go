package execute

import (
	"context"

	"github.com/lakeform/terraform-provider-iceberg/internal/pipeline/verify"
	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// audit compares the sink with the table at the checkpoint. Each pass over the two takes more care than
// the one before, and only of the keys that the one before could not show to agree.
func (r *Run) audit(ctx context.Context, target sink.Target, shard scan.Shard, allFiles bool) (*audit, Report, error) {
	const fewRows = 100_000 // spooling so many costs less than another pass
	rules := verify.Rules{Partial: r.progress().Origin != refs.None, Shard: shard, Hashes: verify.OfValues}
	if r.sink().Traits().Log { // it has the very bytes that were written, unless the columns have changed since
		rules.Hashes = verify.OfBytes
	}
	var repeats bool
	for {
		a, report, err := r.gather(ctx, rules, target, allFiles)
		report.Repeats = repeats
		if err != nil || rules.Hashes == verify.NoHashes {
			return a, report, err
		}
		rules.Among, err = r.sift(ctx, a)
		repeats = repeats || a.Repeats
		report.Repeats = repeats
		if err == nil && rules.Among.Count == 0 {
			return a, report, nil
		}
		a.Close()
		switch {
		case err != nil:
			return nil, report, err
		case rules.Hashes == verify.OfBytes && rules.Among.Count > fewRows:
			rules.Hashes = verify.OfValues
		default:
			rules.Hashes = verify.NoHashes
		}
	}
}

func (r *Run) sift(ctx context.Context, a *audit) (*verify.Suspects, error) {
	memory, release, err := r.budget().Take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return a.Sift(ctx, memory)
}
