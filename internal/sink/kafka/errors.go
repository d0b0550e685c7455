package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/fault"
	"github.com/lakeform/terraform-provider-iceberg/internal/base/secret"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

func isAny(err error, codes ...*kerr.Error) bool {
	for _, code := range codes {
		if errors.Is(err, code) {
			return true
		}
	}
	return false
}

// isDenial reports whether another attempt with the same login would fail too.
func isDenial(err error) bool {
	return errors.Is(err, sink.ErrConfig) || isAny(err, kerr.TopicAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
		kerr.ClusterAuthorizationFailed, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState)
}

// isPassing reports whether an error is one that a broker's restart or a move of a leader gives.
func isPassing(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return kerr.IsRetriable(err) || kgo.IsRetryableBrokerErr(err) || network ||
		errors.Is(err, io.EOF) || errors.Is(err, kerr.ConcurrentTransactions)
}

// explain turns an error of work on a topic into a fault that holds no secret.
func (c *cluster) explain(ctx context.Context, err error, topic string) error {
	if f, explained := errors.AsType[*fault.Error](err); explained {
		return f
	}
	if err == nil || errors.Is(err, sink.ErrConflict) {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	cause := c.describeCause(err)
	brokers := c.config.get("brokers")
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch {
	case isAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return sink.ErrConfig.Errorf("Kafka at %s refused the login: %s. Check kafka.sasl_mechanism, kafka.username and kafka.password, "+
			"and that this listener uses SASL.", brokers, cause)
	case isDenial(err):
		return denied(topic, cause)
	case untrusted:
		return sink.ErrConfig.Errorf("Kafka at %s is not trusted: %s. Give its authority in kafka.ca_cert_file (KAFKA_CA_CERT_FILE).",
			brokers, cause)
	case notTLS || hungUp || strings.Contains(cause, "tls") || errors.Is(err, io.EOF):
		return sink.ErrUnavailable.Errorf("Kafka at %s hung up: %s. Check that kafka.tls and kafka.sasl_mechanism are those of its listener.",
			brokers, cause)
	default:
		return sink.ErrUnavailable.Errorf("A request to Kafka at %s failed: %s. Check kafka.brokers, and that the cluster is healthy.",
			brokers, cause)
	}
}

func denied(topic, cause string) error {
	return sink.ErrConfig.Errorf("Kafka denied access: %s. Allow this user Read, Write and DescribeConfigs on the topics %s and %s, "+
		"Create on those that don't exist, and Write on the transactional ids that start with %s. "+
		"force_destroy also needs Delete on both topics.",
		cause, topic, recordPrefix+topic, transactionalID(topic, "")).At("kafka")
}

// describeCause is an error's text for the inside of a sentence, with no secret.
func (c *cluster) describeCause(err error) string {
	return strings.TrimRight(secret.Set{c.config.get("password")}.Hide(err.Error()), ".?")
}
