package acceptance

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func newKafkaBed(t *testing.T, l *testbed.Lake, kafka *testbed.Kafka) *syncBed {
	b := &syncBed{Workspace: l.Workspace(), t: t, kafka: kafka, id: "kafka:" + kafka.Topic()}
	b.Env = append(b.Env, "KAFKA_BROKERS="+kafka.Brokers)
	return b
}

func (b *syncBed) topic() string { return strings.TrimPrefix(b.id, "kafka:") }

func TestKafkaSyncsLifecycle(t *testing.T) {
	t.Parallel()
	b := newKafkaBed(t, testbed.NewLake(t), testbed.StartKafka(t))
	b.commit(`t.append(orders(range(10)))`)
	b.Apply(b.hcl(""))
	wantSyncValue(t, "id", b.state().ID, b.id)
	b.commit(`t.delete("id < 4"); t.update_schema().rename_column("mv.value", "text").commit()`)
	b.Worker("status", b.id).Says("building")
	b.Apply(b.hcl(""))
	b.equalsTable()
	b.Refuses(strings.Replace(b.hcl(""), "partitions = 3", "partitions = 4", 1), "Set partitions = 3")

	b.Terraform("state rm", "iceberg_changelog_sync.x").Exits(0)
	b.Plan(b.hcl("")).Exits(0)
	b.Terraform("import", "iceberg_changelog_sync.x", b.id).Exits(0)
	b.Settled()

	b.kafka.Delete(b.topic())
	b.Worker("status", b.id).Says("Sink was deleted")
	b.Apply(b.hcl("force_destroy = true"))
	b.equalsTable()
	b.Terraform("destroy", "-auto-approve").Exits(0)
	wantSyncValue(t, "a topic is left", b.kafka.Exists(b.topic()) || b.kafka.Exists("_iceberg-sync."+b.topic()), false)
}

func TestKafkaPlanNamesAMissingRight(t *testing.T) {
	t.Parallel()
	k := testbed.StartKafka(t)
	b := newKafkaBed(t, testbed.NewLocalLake(t), k)
	b.Env = append(b.Env, "KAFKA_PASSWORD="+testbed.PlainPassword, "TF_LOG=trace")
	b.commit(`t.append(orders([1]))`)
	provider := fmt.Sprintf(`provider "iceberg" {
		kafka = { brokers = [%q, %[1]q], ca_cert_file = %q, sasl_mechanism = "PLAIN", username = %q }
	}
	`, k.SASL, k.CertFile, testbed.PlainUser)
	plan := b.Plan(provider+b.hcl("")).Exits(1).Says("Kafka denied access", "Allow this user Read, Write and DescribeConfigs")
	wantSyncValue(t, "the password is in the log", strings.Contains(plan.Stdout+plan.Stderr, testbed.PlainPassword), false)
}

// It has a broker of its own, so that --all and the query find no other test's syncs.
func TestKafkaSyncsAreFoundAndRunByTemporal(t *testing.T) {
	t.Parallel()
	b, server := newKafkaBed(t, testbed.NewLocalLake(t), testbed.StartOwnKafka(t)), testbed.StartTemporal(t)
	b.CLI = "terraform"
	b.commit(shardedTable)
	b.TryApply(b.hcl("catch_up_on_apply = false")).Exits(0)
	b.Write("syncs.tfquery.hcl", `list "iceberg_changelog_sync" "all" { provider = iceberg }`)
	b.Write("provider.tf", `provider "iceberg" {}`)
	b.Terraform("query").Exits(0).Says(b.id + " from s.t")

	temporal := []string{"--temporal-address", server.Address, "--temporal-namespace", server.Namespace}
	b.Worker(append([]string{"sync", "--all"}, temporal...)...).Exits(0)
	b.equalsTable()
	b.Worker("status", "--all").Exits(0).Says(b.id + " current")
	b.Worker(append([]string{"verify", b.id}, temporal...)...).Exits(0).Says("rows=400")
}

func TestCrashKafkaDropsRepliesAndRestarts(t *testing.T) {
	t.Parallel()
	server := testbed.StartOwnKafka(t)
	b := newKafkaBed(t, testbed.NewLake(t), server)
	b.Env = append(b.Env, "KAFKA_BROKERS="+strings.TrimPrefix(server.Relay.URL, "//"))
	b.commit(`t.append(orders(range(2000)))`)
	b.TryApply(b.hcl(crashSync)).Exits(0)
	b.underWrites(func() {
		worker := b.follow("--lease-duration", "1s")
		batches := func(n int) {
			goal := strings.Count(worker.output(), "batch done") + n
			b.eventually("batches", func() bool { return strings.Count(worker.output(), "batch done") >= goal })
		}
		batches(1)
		for round := range crashRounds(4, 40) {
			server.Relay.DropOneIn.Store(int64(7 + 2*round%13))
			batches(1)
		}
		server.Relay.DropOneIn.Store(0)
		worker.catchHolding(rand.New(rand.NewPCG(5, 6)))
		server.Kill()
		worker.signal(syscall.SIGCONT)
		server.Start()
		batches(2)
		worker.signal(syscall.SIGTERM).exits(0)
	})
}

func TestChangesPrintsDebeziumsFormat(t *testing.T) {
	t.Parallel()
	b := newSyncBed(t, testbed.NewLocalLake(t), nil)
	b.commit(`t.append(orders([1]))`)
	first := b.Head("s.t", "main")
	b.commit(`t.overwrite(orders([1], 2))`)
	changes := []string{"changes", "s.t", "--identifier-column", "id", "--net", "--format", "debezium"}
	read := testbed.ParseDebezium(t, []byte(b.Worker(append(changes, "--to", first)...).Exits(0).Stdout))
	update := testbed.ParseDebezium(t, []byte(b.Worker(append(changes, "--from", first)...).Exits(0).Stdout))
	head := b.Table("s.t").CurrentSnapshot()
	wantSyncValue(t, "operations", read.Op+update.Op, "ru")
	wantSyncValue(t, "source", fmt.Sprint(update.Source), fmt.Sprintf("{s t id=1 %d %d 1}", head.TimestampMs, head.SnapshotID))
	testbed.Rows{"1": update.Before}.MustEqual(t, testbed.Rows{"1": read.After})
	testbed.Rows{"1": update.After}.MustEqual(t, b.ScanRows("s.t"))
	b.Worker("changes", "s.t", "--format", "avro").Exits(2).Says("events or debezium")
}

func TestFlinkReadsSparksRandomHistoryFromKafka(t *testing.T) {
	t.Parallel()
	b, random := newKafkaBed(t, testbed.NewLocalLake(t), testbed.StartKafka(t)), rand.New(rand.NewPCG(1, 2))
	rows := func(round int) string {
		low := random.IntN(60)
		return fmt.Sprintf(`SELECT id, 'é"' || (id * %d) name, named_struct('n', %[1]d) mv, array(id, %[1]d) tags, `+
			`timestamp_micros(id * 1000001) placed FROM range(%d, %d)`, round, low, low+25)
	}
	b.SparkSQL("CREATE TABLE s.t USING iceberg AS " + rows(1))
	b.TryApply(b.hcl("")).Exits(0)
	heads := []string{b.Head("s.t", "main")}
	for round := 2; round < 16; round++ {
		mode := []string{"copy-on-write", "merge-on-read"}[random.IntN(2)]
		b.SparkSQL(fmt.Sprintf("ALTER TABLE s.t SET TBLPROPERTIES ('write.merge.mode' = '%s', 'write.update.mode' = '%[1]s', "+
			"'write.delete.mode' = '%[1]s')", mode))
		switch round % 7 {
		case 0:
			b.SparkSQL(compact)
		case 1:
			b.Spark(fmt.Sprintf(`load("s.t").manageSnapshots().setCurrentSnapshot(%s).commit()`, heads[random.IntN(len(heads))]))
		case 3:
			b.SparkSQL(fmt.Sprintf("DELETE FROM s.t WHERE id %% 5 = %d", random.IntN(5)))
		case 5:
			b.SparkSQL(fmt.Sprintf("UPDATE s.t SET mv.n = %d WHERE id %% 3 = %d", round, random.IntN(3)))
		default:
			b.SparkSQL("MERGE INTO s.t t USING (" + rows(round) + ") n ON t.id = n.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *")
		}
		heads = append(heads, b.Head("s.t", "main"))
		if round%3 == 0 {
			b.Worker("sync", b.id).Exits(0)
		}
	}

	var problems bytes.Buffer
	const text = "CONCAT_WS(' ', CAST(id AS STRING), name, CAST(mv.n AS STRING), CAST(%s AS STRING), DATE_FORMAT(placed, 'mm:ss.SSS'))"
	flink := testbed.Java(t, "flink-kafka", "testdata/ReadDebezium.java", fmt.Sprintf(`
		CREATE TABLE t (id BIGINT, name STRING, mv ROW<n INT>, tags ARRAY<BIGINT>, placed TIMESTAMP_LTZ(6)) WITH (
			'connector' = 'kafka', 'topic' = '%s', 'properties.bootstrap.servers' = '%s', 'properties.isolation.level' = 'read_committed',
			'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset',
			'format' = 'debezium-json', 'debezium-json.timestamp-format.standard' = 'ISO-8601')`, b.topic(), b.kafka.Brokers),
		"SELECT "+fmt.Sprintf(text, "tags[2]")+" FROM t")
	flink.Stderr, flink.Env = &problems, append(flink.Env, "JAVA_TOOL_OPTIONS=-Dstdout.encoding=UTF-8")
	output, err := flink.Output()
	if err != nil {
		t.Fatalf("Flink: %v\n%s", err, &problems)
	}
	lines := func(text string) []string { return slices.Sorted(strings.Lines(text)) }
	wantSameRefValue(t, "rows", lines(string(output)),
		lines(b.Spark(fmt.Sprintf("for row in spark.sql(%q).collect(): print(row[0])", "SELECT "+fmt.Sprintf(text, "tags[1]")+" FROM s.t"))))
	wantSyncValue(t, "there are rows", len(output) > 0, true)
}

func TestKafkasGuideLeadsToAnUpdate(t *testing.T) {
	t.Parallel()
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(testbed.Root(), path))
		testbed.Must(t, err)
		return string(text)
	}
	quoted := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(read("templates/guides/sink-kafka.md.tmpl"))[1]
	}
	w, kafka := testbed.NewLocalLake(t).Workspace(), testbed.StartKafka(t)
	w.Env = slices.DeleteFunc(w.Env, func(variable string) bool { return strings.HasPrefix(variable, "ICEBERG_") })
	w.Write("versions.tf", "") // the guide has its own
	hcl := strings.Replace(quoted("terraform"), "localhost:9092", kafka.Brokers, 1)
	w.Apply(hcl)
	hcl += read("examples/sinks/kafka/main.tf")
	w.Apply(hcl)
	for _, status := range []string{`"new"`, `"paid"`} {
		script := strings.Replace(quoted("python"), `"new"`, status, 1)
		python := w.Command(filepath.Join(testbed.Tools(t, "python"), "bin", "python"), "-c", script)
		if output, err := python.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		w.Apply(hcl)
	}
	var consumed strings.Builder
	for _, message := range kafka.Messages("orders") {
		fmt.Fprintf(&consumed, "%s\n", message.Value)
	}
	varying := regexp.MustCompile(`"source":\{.*?\}|"ts_ms":\d+`)
	wantSyncValue(t, "messages", varying.ReplaceAllString(consumed.String(), ""), varying.ReplaceAllString(quoted("json"), ""))
}
