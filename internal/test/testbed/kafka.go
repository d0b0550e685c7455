package testbed

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Kafka is a broker on loopback. Whoever comes through Brokers may do anything.
type Kafka struct {
	Brokers string
	// SASL and MutualTLS are listeners with TLS, whose users have only the rights that they are granted.
	SASL, MutualTLS string
	// CertFile is the broker's certificate and authority. With KeyFile, it also signs in as User:CN=kafka.
	CertFile, KeyFile string
	// Relay is before another listener like Brokers. Only a test's own broker has one.
	Relay *Relay

	t    testing.TB
	dir  string
	java []string
	stop func()
}

// PlainUser and PlainPassword sign in with SASL PLAIN.
const (
	PlainUser     = "plain"
	PlainPassword = "plain-secret-7"
)

var (
	kafkaServer = shared{variable: "ICEBERG_TEST_KAFKA"}
	sharedKafka Kafka
)

// StartKafka returns the broker that all tests of a process share.
func StartKafka(t testing.TB) *Kafka {
	t.Helper()
	brokers := kafkaServer.get(t, func() string {
		sharedKafka = *startKafka(t, true, false)
		return sharedKafka.Brokers
	})
	k := sharedKafka
	k.Brokers, k.t = brokers, t
	return &k
}

// StartOwnKafka starts a broker for the length of the test, with more lines of server.properties.
func StartOwnKafka(t testing.TB, settings ...string) *Kafka {
	t.Helper()
	k := startKafka(t, true, true, settings...)
	t.Cleanup(k.Kill)
	return k
}

// StartFullSpeedKafka is StartOwnKafka for benchmarks. It starts more slowly.
func StartFullSpeedKafka(t testing.TB) *Kafka {
	t.Helper()
	k := startKafka(t, false, false)
	t.Cleanup(k.Kill)
	return k
}

func startKafka(t testing.TB, quick, relayed bool, settings ...string) *Kafka {
	t.Helper()
	address := func() string { return fmt.Sprint("127.0.0.1:", FreePort(t)) }
	tools := Tools(t, "kafka")
	k := &Kafka{Brokers: address(), SASL: address(), MutualTLS: address(), t: t, dir: serverDir(t, "kafka")}
	k.java = []string{filepath.Join(tools, "bin", "java"), "-Xmx768m", "-XX:+UseSerialGC", "-cp", tools + "/jars/*"}
	if quick {
		k.java = append(k.java, quickCompiler, roomForCode, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn")
	}
	k.CertFile, k.KeyFile = filepath.Join(k.dir, "cert.pem"), filepath.Join(k.dir, "key.pem")
	certificate, key := selfSigned(t, "kafka")
	WriteFile(t, k.CertFile, certificate)
	WriteFile(t, k.KeyFile, key)
	WriteFile(t, filepath.Join(k.dir, "keystore.pem"), key+certificate)

	const modules = "org.apache.kafka.common.security."
	controller := address()
	listeners := fmt.Sprintf("PLAINTEXT://%s,SASL_SSL://%s,SSL://%s,CONTROLLER://%s", k.Brokers, k.SASL, k.MutualTLS, controller)
	advertised := listeners
	if relayed {
		behind := "//" + address()
		k.Relay = NewRelay(t, behind)
		listeners, advertised = listeners+",RELAYED:"+behind, advertised+",RELAYED:"+k.Relay.URL
	}
	WriteFile(t, filepath.Join(k.dir, "server.properties"), strings.Join(append([]string{
		"process.roles=broker,controller", "node.id=1", "controller.quorum.voters=1@" + controller, "log.dirs=" + k.dir + "/data",
		"listeners=" + listeners, "advertised.listeners=" + advertised,
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL,CONTROLLER:PLAINTEXT,RELAYED:PLAINTEXT",
		"controller.listener.names=CONTROLLER", "auto.create.topics.enable=false", "num.partitions=2",
		"offsets.topic.replication.factor=1", "offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=2",
		"transaction.state.log.replication.factor=1", "transaction.state.log.min.isr=1",
		"log.cleaner.backoff.ms=200", "log.cleaner.dedupe.buffer.size=8000000", "log.index.size.max.bytes=1000000",
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
		"ssl.keystore.type=PEM", "ssl.keystore.location=" + k.dir + "/keystore.pem",
		"ssl.truststore.type=PEM", "ssl.truststore.location=" + k.CertFile, "listener.name.ssl.ssl.client.auth=required",
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
		fmt.Sprintf(`listener.name.sasl_ssl.plain.sasl.jaas.config=%splain.PlainLoginModule required user_%s="%s";`,
			modules, PlainUser, PlainPassword),
		"listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=" + modules + "scram.ScramLoginModule required;",
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=" + modules + "scram.ScramLoginModule required;",
		"listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=" + modules +
			`oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
	}, settings...), "\n"))
	format := k.command("kafka.tools.StorageTool", "format", "-t", "dGVzdGJlZC1jbHVzdGVyMQ", "-c", "server.properties")
	if output, err := format.CombinedOutput(); err != nil {
		t.Fatalf("formatting Kafka's storage: %v\n%s", err, output)
	}
	k.Start()
	return k
}

func (k *Kafka) command(args ...string) *exec.Cmd {
	c := exec.Command(k.java[0], append(k.java[1:len(k.java):len(k.java)], args...)...)
	c.Dir, c.Env = k.dir, os.Environ()
	return c
}

// Start starts the broker again.
func (k *Kafka) Start() {
	k.stop = launch(k.t, k.dir, k.command("kafka.Kafka", "server.properties"), func() bool {
		connection, err := net.Dial("tcp", k.Brokers)
		if err != nil {
			return false
		}
		_ = connection.Close()
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		client := k.connect()
		defer client.Close()
		brokers, _ := kadm.NewClient(client).ListBrokers(ctx)
		return len(brokers) > 0
	})
}

// Kill ends the broker at once.
func (k *Kafka) Kill() { k.stop() }

func (k *Kafka) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(k.Brokers), kgo.MetadataMinAge(10*time.Millisecond))...)
	Must(k.t, err)
	return client
}

// Client returns one for the length of the test. It partitions as Java's does.
func (k *Kafka) Client(options ...kgo.Opt) *kgo.Client {
	client := k.connect(options...)
	k.t.Cleanup(client.Close)
	return client
}

// Admin returns a client for the length of the test.
func (k *Kafka) Admin() *kadm.Client { return kadm.NewClient(k.Client()) }

// Topic returns a name that no other test has.
func (k *Kafka) Topic() string { return "t" + strings.ToLower(rand.Text()[:12]) }

// Exists reports whether there is a topic.
func (k *Kafka) Exists(topic string) bool {
	k.t.Helper()
	client := k.connect()
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(k.t.Context(), topic)
	Must(k.t, err)
	return topics.Has(topic)
}

// Create makes a topic, with settings such as "cleanup.policy=compact".
func (k *Kafka) Create(topic string, partitions int32, settings ...string) {
	k.t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := k.Admin().CreateTopic(k.t.Context(), partitions, 1, configs, topic)
	Must(k.t, err)
	k.Await("the new topic", func() bool { return k.Exists(topic) })
}

// Delete removes a topic.
func (k *Kafka) Delete(topic string) {
	k.t.Helper()
	_, err := k.Admin().DeleteTopic(k.t.Context(), topic)
	Must(k.t, err)
	k.Await("the topic's end", func() bool { return !k.Exists(topic) })
}

// Await waits for something that the broker does in the background.
func (k *Kafka) Await(what string, holds func() bool) {
	k.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			k.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Produce appends a message, as another application would.
func (k *Kafka) Produce(topic, key, value string) {
	k.t.Helper()
	Must(k.t, k.Client().ProduceSync(k.t.Context(), &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
}

// Consume visits a topic's committed messages. Those of one partition come in order.
func (k *Kafka) Consume(topic string, visit func(*kgo.Record)) {
	k.t.Helper()
	if !k.Exists(topic) {
		return
	}
	ctx, cancel := context.WithTimeout(k.t.Context(), 10*time.Minute)
	defer cancel()
	client := k.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()))
	defer client.Close()
	list := func(offsets func(context.Context, ...string) (kadm.ListedOffsets, error)) map[int32]int64 {
		byPartition := map[int32]int64{}
		k.Await("the topic's leaders", func() bool {
			listed, err := offsets(ctx, topic)
			listed.Each(func(o kadm.ListedOffset) { byPartition[o.Partition] = o.Offset })
			return err == nil && listed.Error() == nil
		})
		return byPartition
	}
	admin := kadm.NewClient(client)
	written, ends := list(admin.ListEndOffsets), map[int32]int64{}
	// A commit's markers follow its reply. A transaction that stays open is a stopped writer's.
	started := time.Now()
	k.Await("open transactions", func() bool {
		ends = list(admin.ListCommittedOffsets)
		for partition, end := range written {
			if ends[partition] < end {
				return time.Since(started) > 5*time.Second
			}
		}
		return true
	})
	for partition, start := range list(admin.ListStartOffsets) {
		if start >= ends[partition] {
			delete(ends, partition)
		}
	}
	for len(ends) > 0 {
		fetches := client.PollFetches(ctx)
		Must(k.t, fetches.Err())
		fetches.EachRecord(func(message *kgo.Record) {
			if message.Offset < ends[message.Partition] && !message.Attrs.IsControl() {
				visit(message)
			}
			if message.Offset+1 >= ends[message.Partition] {
				delete(ends, message.Partition)
			}
		})
	}
}

// Messages returns what Consume visits.
func (k *Kafka) Messages(topic string) (messages []*kgo.Record) {
	k.t.Helper()
	k.Consume(topic, func(message *kgo.Record) { messages = append(messages, message) })
	return messages
}
