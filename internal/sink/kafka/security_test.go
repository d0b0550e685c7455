package kafka_test

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

const password = "correct horse 7"

// right is one operation on a topic, or Write on the sync's transactional ids if topic is empty.
type right struct {
	operation kadm.ACLOperation
	topic     string
}

// leastRights are those of the guide.
func (b bed) leastRights() []right {
	rights := []right{{kadm.OpWrite, ""}}
	for _, operation := range []kadm.ACLOperation{kadm.OpRead, kadm.OpWrite, kadm.OpDescribeConfigs, kadm.OpCreate} {
		rights = append(rights, right{operation, b.Address}, right{operation, "_iceberg-sync." + b.Address})
	}
	return rights
}

func (b bed) grant(user string, rights ...right) {
	admin := b.Admin()
	for _, r := range rights {
		acl := kadm.NewACLs().Allow("User:" + user).AllowHosts().Operations(r.operation)
		if r.topic == "" {
			acl.TransactionalIDs("_iceberg-sync." + b.Address + ".").ResourcePatternType(kadm.ACLPatternPrefixed)
		} else {
			acl.Topics(r.topic).ResourcePatternType(kadm.ACLPatternLiteral)
		}
		_, err := admin.CreateACLs(b.T.Context(), acl)
		testbed.Must(b.T, err)
		b.Await("the right", func() bool {
			found, _ := admin.DescribeACLs(b.T.Context(), acl)
			return len(found) == 1 && len(found[0].Described) == 1
		})
	}
}

// scramUser makes a user, and returns the settings that sign in as it.
func (b bed) scramUser(mechanism kadm.ScramMechanism) map[string]string {
	user, admin := b.Topic(), b.Admin()
	_, err := admin.AlterUserSCRAMs(b.T.Context(), nil,
		[]kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
	testbed.Must(b.T, err)
	settings := map[string]string{
		"brokers": b.SASL, "ca_cert_file": b.CertFile, "sasl_mechanism": mechanism.String(), "username": user, "password": password,
	}
	b.Await("the user", func() bool {
		_, err := connect(settings).List(b.T.Context())
		return err == nil
	})
	return settings
}

// tokenServer gives the unsigned tokens that a broker takes by default.
func tokenServer(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client, secret, _ := r.BasicAuth()
		if secret != strings.ReplaceAll(password, " ", "+") {
			http.Error(w, "unknown secret "+secret+r.FormValue("client_secret"), http.StatusUnauthorized)
			return
		}
		encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
		claims := fmt.Sprintf(`{"sub":%q,"iat":%d,"exp":%d}`, client, time.Now().Unix()-1, time.Now().Unix()+3600)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s.","expires_in":3600}`, encode(`{"alg":"none"}`), encode(claims))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEveryLoginWorksWithTheLeastRights(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, changing...)
	for name, login := range map[string]func(b bed) map[string]string{
		"PLAIN": func(b bed) map[string]string {
			return map[string]string{"brokers": b.SASL, "sasl_mechanism": "plain", "username": testbed.PlainUser, "password": testbed.PlainPassword}
		},
		"SCRAM-SHA-256": func(b bed) map[string]string { return b.scramUser(kadm.ScramSha256) },
		"SCRAM-SHA-512": func(b bed) map[string]string { return b.scramUser(kadm.ScramSha512) },
		"OAUTHBEARER": func(b bed) map[string]string {
			return map[string]string{
				"brokers": b.SASL, "sasl_mechanism": "OAUTHBEARER", "username": "app", "password": password, "oauth_token_url": tokenServer(b.T),
			}
		},
		"mutual TLS": func(b bed) map[string]string {
			return map[string]string{"brokers": b.MutualTLS, "client_cert_file": b.CertFile, "client_key_file": b.KeyFile}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t, testbed.StartKafka(t), debezium)
			settings, user := login(b), "CN=kafka"
			settings["ca_cert_file"] = b.CertFile
			if settings["username"] != "" {
				user = settings["username"]
			}
			b.grant(user, b.leastRights()...)
			server := connect(settings)
			b.Sink = server.Open(b.Address, nil)
			for _, s := range stages {
				b.Apply(s)
			}
			b.Equals(stages[2])
			listed, err := server.List(t.Context())
			testbed.Must(t, err)
			sinktest.Says(t, listed, b.Address)
			for _, message := range b.Messages("_iceberg-sync." + b.Address) {
				text := fmt.Sprintf("%s %s", message.Value, message.Headers)
				sinktest.Same(t, "a secret is in the record", strings.Contains(text, password) || strings.Contains(text, testbed.PlainPassword), false)
			}

			sinktest.MustBe(t, b.Sink.Drop(t.Context()), sink.ErrConfig, "force_destroy also needs Delete")
			b.grant(user, right{kadm.OpDelete, b.Address}, right{kadm.OpDelete, "_iceberg-sync." + b.Address})
			testbed.Must(t, b.Sink.Drop(t.Context()))
			sinktest.Same(t, "a topic is left", b.Exists(b.Address) || b.Exists("_iceberg-sync."+b.Address), false)
		})
	}
}

func TestEachMissingRightIsFoundBeforeAnyChange(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.StartKafka(t), nil)
	all := b.leastRights()
	for i, missing := range all {
		settings := b.scramUser(kadm.ScramSha256)
		b.grant(settings["username"], append(all[:i:i], all[i+1:]...)...)
		err := connect(settings).Open(b.Address, nil).Inspect(t.Context(), sink.Target{})
		sinktest.MustBe(t, err, sink.ErrConfig, "Allow this user")
		cause, _, _ := strings.Cut(err.Error(), "Allow this user")
		sinktest.Says(t, cause, map[bool]string{true: "transactional id", false: "topic " + missing.topic}[missing.topic == ""])
	}
	sinktest.Same(t, "it made a topic", b.Exists(b.Address) || b.Exists("_iceberg-sync."+b.Address), false)
}

func TestWrongSettingsSayWhatToChangeAndShowNoSecret(t *testing.T) {
	t.Parallel()
	b := newBed(t, testbed.StartKafka(t), nil)
	good := b.scramUser(kadm.ScramSha512)
	tokens := tokenServer(t)
	const wrong = "wrong-secret-9"
	for _, c := range []struct {
		change map[string]string
		kind   error
		phrase string
	}{
		{map[string]string{"password": wrong}, sink.ErrConfig, "refused the login"},
		{map[string]string{"password": wrong, "sasl_mechanism": "PLAIN"}, sink.ErrConfig, "refused the login"},
		{map[string]string{"password": wrong, "sasl_mechanism": "OAUTHBEARER", "oauth_token_url": tokens}, sink.ErrConfig, "gave no token"},
		{map[string]string{"sasl_mechanism": "OAUTHBEARER"}, sink.ErrConfig, "needs kafka.oauth_token_url"},
		{map[string]string{"sasl_mechanism": "GSSAPI"}, sink.ErrConfig, "must be PLAIN"},
		{map[string]string{"sasl_mechanism": ""}, sink.ErrConfig, "no kafka.sasl_mechanism"},
		{map[string]string{"password": ""}, sink.ErrConfig, "Set both"},
		{map[string]string{"ca_cert_file": ""}, sink.ErrConfig, "is not trusted"},
		{map[string]string{"ca_cert_file": b.KeyFile}, sink.ErrConfig, "holds no certificate"},
		{map[string]string{"client_cert_file": b.CertFile}, sink.ErrConfig, "client_key_file"},
		{map[string]string{"tls": "maybe"}, sink.ErrConfig, "true or false"},
		{map[string]string{"tls": "false"}, sink.ErrUnavailable, "kafka.tls"},
		{map[string]string{"brokers": b.Brokers}, sink.ErrUnavailable, "kafka.tls"},
		{map[string]string{"brokers": fmt.Sprint("127.0.0.1:", testbed.FreePort(t))}, sink.ErrUnavailable, "Check kafka.brokers"},
		{map[string]string{"brokers": "kafka://u:" + wrong + "@127.0.0.1:1"}, sink.ErrConfig, "with no scheme"},
		{map[string]string{"brokers": ""}, sink.ErrConfig, "KAFKA_BROKERS"},
	} {
		t.Run(c.phrase, func(t *testing.T) {
			t.Parallel()
			settings := maps.Clone(good)
			maps.Copy(settings, c.change)
			_, _, err := connect(settings).Open(b.Address, nil).Load(t.Context())
			sinktest.MustBe(t, err, c.kind, c.phrase)
			sinktest.Same(t, "it shows a secret", strings.Contains(err.Error(), wrong) || strings.Contains(err.Error(), password), false)
		})
	}
}
