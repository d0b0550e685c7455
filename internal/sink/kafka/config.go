package kafka

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"

	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/lakeform/terraform-provider-iceberg/internal/base/httpclient"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
)

const mechanisms = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"

// config says where Kafka is and how to sign in.
type config sink.Settings

// get falls back on the setting's KAFKA_* variable.
func (c config) get(name string) string {
	return cmp.Or(sink.Settings(c).Get(name), os.Getenv("KAFKA_"+strings.ToUpper(name)))
}

// options are those that every client has.
func (c config) options() ([]kgo.Opt, error) {
	brokers, err := c.brokers()
	if err != nil {
		return nil, err
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(brokers...), kgo.ClientID("terraform-provider-iceberg"), kgo.DisableClientMetrics(),
		kgo.DialTimeout(httpclient.ConnectTimeout), kgo.RetryTimeout(2 * httpclient.ConnectTimeout), explicitTransactions(),
	}
	encryption, err := c.tls()
	if err != nil {
		return nil, err
	}
	if encryption != nil {
		options = append(options, kgo.DialTLSConfig(encryption))
	}
	mechanism, err := c.sasl()
	if mechanism != nil {
		options = append(options, kgo.SASL(mechanism))
	}
	return options, err
}

// brokers never repeats a wrong address in its error, since that may hold a password.
func (c config) brokers() (brokers []string, err error) {
	if c.get("brokers") == "" {
		return nil, sink.ErrConfig.Errorf(`Kafka has no address. Set kafka = { brokers = ["kafka.example.com:9093"] } in the provider block, ` +
			"or KAFKA_BROKERS, or the worker's --kafka-brokers.")
	}
	for broker := range strings.SplitSeq(c.get("brokers"), ",") {
		broker = strings.TrimSpace(broker)
		host, port, _ := net.SplitHostPort(broker)
		if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" || strings.ContainsAny(host, "/@") {
			return nil, sink.ErrConfig.Errorf(`Address %d of kafka.brokers (KAFKA_BROKERS) is not a host and a port. `+
				`Write it as "kafka.example.com:9093", with no scheme.`, len(brokers)+1)
		}
		brokers = append(brokers, broker)
	}
	return brokers, nil
}

// tls is nil for plain text. Whoever has a password to send must ask for that.
func (c config) tls() (*tls.Config, error) {
	authority, certificate, key := c.get("ca_cert_file"), c.get("client_cert_file"), c.get("client_key_file")
	implied := cmp.Or(authority, certificate, key, c.get("sasl_mechanism")) != ""
	wanted, err := strconv.ParseBool(cmp.Or(c.get("tls"), strconv.FormatBool(implied)))
	if err != nil {
		return nil, sink.ErrConfig.Errorf("kafka.tls (KAFKA_TLS) is %q, and must be true or false.", c.get("tls"))
	}
	if !wanted {
		return nil, nil
	}
	roots, err := httpclient.Authorities("kafka.ca_cert_file", authority)
	if err != nil {
		return nil, sink.ErrConfig.Errorf("%w", err)
	}
	encryption := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	if certificate != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(certificate, key)
		if err != nil {
			return nil, sink.ErrConfig.Errorf("Can't use kafka.client_cert_file and kafka.client_key_file: %w. "+
				"Give a PEM certificate and its unencrypted key.", err)
		}
		encryption.Certificates = []tls.Certificate{pair}
	}
	return encryption, nil
}

// sasl is nil if there is no login.
func (c config) sasl() (sasl.Mechanism, error) {
	name, user, password := strings.ToUpper(c.get("sasl_mechanism")), c.get("username"), c.get("password")
	var mechanism sasl.Mechanism
	var err error
	switch name {
	case "":
		if user != "" || password != "" {
			err = sink.ErrConfig.Errorf("Kafka has a username or password, but no kafka.sasl_mechanism (KAFKA_SASL_MECHANISM). "+
				"Set that to %s.", mechanisms)
		}
		return nil, err
	case "AWS_MSK_IAM":
		return mskIAM()
	case "PLAIN":
		mechanism = plain.Auth{User: user, Pass: password}.AsMechanism()
	case "SCRAM-SHA-256":
		mechanism = scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		mechanism = scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	case "OAUTHBEARER":
		mechanism, err = c.oauth(user, password)
	default:
		return nil, sink.ErrConfig.Errorf("kafka.sasl_mechanism (KAFKA_SASL_MECHANISM) is %q, and must be %s.", name, mechanisms)
	}
	if user == "" || password == "" {
		return nil, sink.ErrConfig.Errorf("%s needs kafka.username (KAFKA_USERNAME) and kafka.password (KAFKA_PASSWORD). Set both.", name)
	}
	return mechanism, err
}

func (c config) oauth(client, secret string) (sasl.Mechanism, error) {
	address, err := url.Parse(c.get("oauth_token_url"))
	if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
		return nil, sink.ErrConfig.Errorf("OAUTHBEARER needs kafka.oauth_token_url (KAFKA_OAUTH_TOKEN_URL). Set it to an https address.")
	}
	transport, err := httpclient.NewTransport("kafka.ca_cert_file", c.get("ca_cert_file"))
	if err != nil {
		return nil, sink.ErrConfig.Errorf("%w", err)
	}
	web := httpclient.New(transport)
	web.Timeout = 3 * httpclient.ConnectTimeout
	credentials := clientcredentials.Config{
		ClientID: client, ClientSecret: secret, TokenURL: address.String(), Scopes: strings.Fields(c.get("oauth_scope")),
	}
	tokens := credentials.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, web))
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		// The reply's body is left out, since it may quote the request.
		if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused && refusal.Response.StatusCode < 500 {
			return oauth.Auth{}, sink.ErrConfig.Errorf("%s gave no token: %s. Check kafka.username, kafka.password and kafka.oauth_scope.",
				address.Host, refusal.Response.Status)
		} else if refused {
			return oauth.Auth{}, errors.New(address.Host + " gave no token: " + refusal.Response.Status)
		} else if err != nil {
			return oauth.Auth{}, err
		}
		return oauth.Auth{Token: token.AccessToken}, nil
	}), nil
}

func mskIAM() (sasl.Mechanism, error) {
	settings, err := awsconfig.LoadDefaultConfig(context.Background())
	if err != nil {
		return nil, sink.ErrConfig.Errorf("AWS_MSK_IAM can't load the AWS settings: %w.", err)
	}
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		keys, err := settings.Credentials.Retrieve(ctx)
		if err != nil {
			return aws.Auth{}, sink.ErrConfig.Errorf("AWS_MSK_IAM has no AWS credentials: %w. Set them as for the AWS command line.", err)
		}
		return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, nil
	}), nil
}
