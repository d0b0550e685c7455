package changelog

import (
	"context"

	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/decode"
	"github.com/lakeform/terraform-provider-iceberg/internal/changelog/shape"
	"github.com/lakeform/terraform-provider-iceberg/internal/scan"
)

// Net cancels the carry-overs of a step, and leaves each row that only one side has, as often as it has it. The shape must have no key.
func Net(ctx context.Context, files *scan.Table, s *shape.Shape, step scan.Change) (net scan.Change, err error) {
	if len(step.Old) == 0 || len(step.New) == 0 {
		return step, nil
	}
	r := &reader{Batch: &Batch{request: Request{SpillDir: files.SpillDir}, decoder: decode.New(files, s)}}
	if err := cancelSamePages(ctx, r.decoder, []scan.Change{step}); err != nil {
		return net, err
	}
	outcome, err := r.pair(ctx, step, files.Memory.Work())
	if err != nil {
		return net, err
	}
	olds := len(step.Old)
	return scan.Change{Old: scan.Tidy(spansOf(outcome.Verdicts[:olds])), New: scan.Tidy(spansOf(outcome.Verdicts[olds:]))}, nil
}
