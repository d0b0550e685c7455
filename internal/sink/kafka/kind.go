package kafka

import (
	"context"
	"regexp"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

const partitionsOption = "partitions"

// Kind is the sink of Kafka topics.
var Kind = sink.Kind{
	Name:        "kafka",
	Description: "Sync into a topic of the provider's Kafka cluster. Consumers with `isolation.level=read_committed` get each event once.",
	Traits: sink.Traits{
		Log: true, Transactional: true,
		Rebuild: "compares the topic's events with the table, and appends those that make a replay give the table again",
	},
	Address: sink.Attribute{
		Name:        "topic",
		Description: "The topic. The sync makes it, or takes an empty one.",
		Parse:       func(text string) (any, error) { return parseTopic(text) },
	},
	Options: []sink.Attribute{{
		Name:        sink.FormatOption,
		Description: "`events` (the default) or `debezium`. A topic keeps the format that it began with.",
		Parse:       func(text string) (any, error) { return text, checkFormat(sink.Options{sink.FormatOption: text}) },
	}, {
		Name: sink.SchemasOption, Bool: true,
		Description: "Wrap each Debezium key and value in Kafka Connect's `schema` and `payload`.",
	}, {
		Name: partitionsOption, Number: true,
		Description: "The number of partitions. Defaults to that of an existing topic, or else to the cluster's `num.partitions`. " +
			"It can't change, since a key's events would lose their order.",
	}, sink.RestateAttribute},
	Server: "The Kafka cluster that `iceberg_changelog_sync` writes to.",
	Settings: []sink.Attribute{{
		Name: "brokers", List: true, Flag: "kafka-brokers", Usage: "some brokers, as `HOST:PORT,...` (KAFKA_BROKERS)",
		Description: "Some brokers, such as `kafka.example.com:9093`. Defaults to `KAFKA_BROKERS`, with commas between them.",
	}, {
		Name: "tls", Bool: true, Flag: "kafka-tls", Usage: "use TLS, as is the default with SASL or a certificate file (KAFKA_TLS)",
		Description: "Use TLS. Defaults to `KAFKA_TLS`, or else to `true` if SASL or a certificate file is set.",
	}, {
		Name: "ca_cert_file", Flag: "kafka-ca-cert-file", Usage: "PEM certificates of a private authority (KAFKA_CA_CERT_FILE)",
		Description: "A PEM file of authorities to trust, beside the system's. Defaults to `KAFKA_CA_CERT_FILE`.",
	}, {
		Name: "client_cert_file", Flag: "kafka-client-cert-file", Usage: "a PEM certificate for mutual TLS (KAFKA_CLIENT_CERT_FILE)",
		Description: "A PEM certificate for mutual TLS. Defaults to `KAFKA_CLIENT_CERT_FILE`.",
	}, {
		Name: "client_key_file", Flag: "kafka-client-key-file", Usage: "the PEM key of that certificate (KAFKA_CLIENT_KEY_FILE)",
		Description: "The PEM key of `client_cert_file`. Defaults to `KAFKA_CLIENT_KEY_FILE`.",
	}, {
		Name: "sasl_mechanism", Flag: "kafka-sasl-mechanism", Usage: mechanisms + " (KAFKA_SASL_MECHANISM)",
		Description: "One of " + mechanisms + ". Defaults to `KAFKA_SASL_MECHANISM`.",
	}, {
		Name: "username", Flag: "kafka-username", Usage: "the SASL user or OAuth client (KAFKA_USERNAME); the password is KAFKA_PASSWORD",
		Description: "The SASL user, or the OAuth client's id. Defaults to `KAFKA_USERNAME`.",
	}, {
		Name: "password", Secret: true, Description: "The SASL password, or the OAuth client's secret. Defaults to `KAFKA_PASSWORD`.",
	}, {
		Name: "oauth_token_url", Flag: "kafka-oauth-token-url", Usage: "where OAUTHBEARER gets its tokens (KAFKA_OAUTH_TOKEN_URL)",
		Description: "Where `OAUTHBEARER` trades the client's credentials for tokens. Defaults to `KAFKA_OAUTH_TOKEN_URL`.",
	}, {
		Name: "oauth_scope", Flag: "kafka-oauth-scope", Usage: "the scope of those tokens (KAFKA_OAUTH_SCOPE)",
		Description: "The scope of those tokens. Defaults to `KAFKA_OAUTH_SCOPE`.",
	}},
	Connect: func(environment sink.Environment) sink.Server { return &cluster{config: config(environment.Settings)} },
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)

func parseTopic(name string) (string, error) {
	const longest = 249 - len(recordPrefix)
	switch {
	case !topicName.MatchString(name) || name == "." || name == ".." || len(name) > longest:
		return "", sink.ErrInvalid.Errorf("%q is not a topic's name. Use up to %d letters, digits, dots, hyphens and underscores.",
			name, longest).At("kafka")
	case strings.HasPrefix(name, recordPrefix) || strings.HasPrefix(name, "__"):
		return "", sink.ErrInvalid.Errorf("Topics whose names start with __ or %s are internal. Choose another than %q.",
			recordPrefix, name).At("kafka")
	default:
		return name, nil
	}
}

// Open implements sink.Server.
func (c *cluster) Open(topic string, _ sink.Options) sink.Sink {
	return &Sink{cluster: c, topic: topic}
}

// List implements sink.Server. Kafka leaves out the topics that the user may not see.
func (c *cluster) List(ctx context.Context) (topics []string, err error) {
	if c.config.get("brokers") == "" {
		return nil, nil
	}
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	reply, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return nil, c.explain(ctx, err, "")
	}
	for _, t := range reply.Topics {
		if t.Topic == nil || t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
			continue
		}
		if topic, isRecord := strings.CutPrefix(*t.Topic, recordPrefix); isRecord {
			topics = append(topics, topic)
		}
	}
	return topics, nil
}
