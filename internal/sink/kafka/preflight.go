package kafka

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

// checkCluster refuses a new sync that its user or its cluster could not run. It makes no topic.
func (s *Sink) checkCluster(ctx context.Context, records, events *topic, options sink.Options) error {
	if err := s.checkRights(ctx, events, s.blueprint(options)); err != nil {
		return err
	}
	if err := s.checkRights(ctx, records, s.recordBlueprint()); err != nil {
		return err
	}
	return s.checkTransactions(ctx)
}

// checkKept refuses a topic of records that retention applies to.
func checkKept(ctx context.Context, records *topic) error {
	if !records.exists() {
		return nil
	}
	settings, err := records.settings(ctx)
	if err == nil && settings[cleanupPolicy] != "compact" {
		err = sink.ErrInvalid.Errorf("The topic %s has cleanup.policy=%s, so retention would delete the sync's checkpoint. "+
			"Set it to compact.", records.name, settings[cleanupPolicy]).At("kafka")
	}
	return err
}

func (s *Sink) checkRights(ctx context.Context, t *topic, b blueprint) error {
	const untold = math.MinInt32
	for _, needed := range []kmsg.ACLOperation{kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribeConfigs} {
		if t.rights != untold && t.rights != 0 && t.rights&(1<<needed) == 0 {
			return denied(s.topic, fmt.Sprintf("%s on the topic %s", needed, t.name))
		}
	}
	if t.exists() {
		return nil
	}
	replies, err := s.admin().ValidateCreateTopics(ctx, b.partitions, -1, b.configs, b.name)
	return cmp.Or(err, b.refusal(replies[b.name]))
}

// checkTransactions begins one that stays empty.
func (s *Sink) checkTransactions(ctx context.Context) error {
	_, err := s.begin(ctx, probeRole)
	if isAny(err, kerr.CoordinatorNotAvailable, kerr.InvalidTransactionTimeout, kerr.UnsupportedVersion, kerr.UnsupportedForMessageFormat) {
		return sink.ErrConfig.Errorf("Kafka at %s can't run transactions, which the sync needs to write each event once: %v "+
			"With fewer than three brokers, set transaction.state.log.replication.factor and transaction.state.log.min.isr "+
			"to no more than there are. Otherwise check that enough of them are up.", s.config.get("brokers"), err).At("kafka")
	}
	return err
}
