package acceptance

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/rules/refs"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

var (
	lakeSeeds = flag.Int("lake-seeds", 2, "how many lakes to simulate")
	lakeSteps = flag.Int("lake-steps", 20, "how many steps each simulated lake takes")
)

// write is what one commit did to the rows. Each row has an id, and a serial that no other row has had.
type write struct {
	inserted map[int]int
	deleted  []int
}

// simulation is one table that engines and the product share, and a model of its refs as lists of writes.
type simulation struct {
	*testing.T
	lake     *testbed.Lake
	syncs    *testbed.Workspace
	database *testbed.Database
	kafka    *testbed.Kafka
	topic    string
	random   *rand.Rand
	log      []string

	refs map[string][]*write
	// mainAt has main's writes at each snapshot that a step left it at, and held all that it has ever had.
	mainAt map[refs.ID][]*write
	held   map[*write]bool
	// reverts are the snapshots that undo others, or that were undone.
	reverts map[refs.ID]bool
	serial  int
	// field is the present name of the nested field with the serial, and extra counts the columns that were added.
	field string
	extra int
	// upserted means that the table has equality deletes, which PyIceberg can't read.
	upserted bool
	// mayBeCutOff means that another engine has expired snapshots or replaced the table since audit was last level with main.
	mayBeCutOff bool
}

// The name has Spark in it so that runs on other catalogs leave it out.
func TestSimulatedLakeWithSparkAndJava(t *testing.T) {
	t.Parallel()
	for seed := range *lakeSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s := newSimulation(t, seed)
			defer func() {
				if t.Failed() {
					t.Logf("seed %d took these steps:\n%s", seed, strings.Join(s.log, "\n"))
				}
			}()
			for range *lakeSteps {
				s.step()
				s.check()
			}
		})
	}
}

func newSimulation(t *testing.T, seed int) *simulation {
	s := &simulation{
		T: t, lake: testbed.NewLocalLake(t), database: testbed.NewDatabase(t), random: rand.New(rand.NewPCG(uint64(seed), 0)),
		refs: map[string][]*write{}, mainAt: map[refs.ID][]*write{}, held: map[*write]bool{},
		reverts: map[refs.ID]bool{}, field: "v0",
	}
	s.lake.SparkSQL(fmt.Sprintf("CREATE TABLE s.t (id bigint, s struct<v0: bigint>) USING iceberg %s TBLPROPERTIES ('format-version' = '%d')",
		[]string{"", "PARTITIONED BY (bucket(2, id))"}[seed/2%2], 2+seed%2))
	s.sparkInserts("main")
	s.restartAudit()
	s.kafka = testbed.StartKafka(t)
	s.syncs, s.topic = s.lake.Workspace(), s.kafka.Topic()
	s.syncs.Env = append(s.syncs.Env, "POSTGRESQL_URL="+s.database.URL, "KAFKA_BROKERS="+s.kafka.Brokers)
	// A checkpoint's tag is a second ref, and would keep old Iceberg Java from its more dangerous way.
	shared := fmt.Sprintf(`table = "s.t"; identifier_columns = ["id"]; on_expired_checkpoint = "resync"; retain_checkpoint = %t; `,
		seed%3 == 2)
	s.syncs.Apply(block("changelog_sync", "files", shared+`file = { path = "out" }`) +
		block("changelog_sync", "database", shared+`postgresql = { table = "app.t" }`) +
		block("changelog_sync", "topic", shared+fmt.Sprintf(`kafka = { topic = %q, format = "debezium" }`, s.topic)))
	s.check()
	return s
}

func (s *simulation) note(format string, args ...any) {
	s.log = append(s.log, fmt.Sprintf(format, args...))
}

func oneOf[T any](s *simulation, choices ...T) T { return choices[s.random.IntN(len(choices))] }

func (s *simulation) view() *refs.Table { return refs.View(s.lake.Table("s.t")) }

func (s *simulation) version() int { return s.lake.Table("s.t").Metadata().Version() }

// rowsOf maps ids to serials.
func rowsOf(writes []*write) map[int]int {
	rows := map[int]int{}
	for _, w := range writes {
		maps.DeleteFunc(rows, func(_, serial int) bool { return slices.Contains(w.deleted, serial) })
		maps.Copy(rows, w.inserted)
	}
	return rows
}

// firstNumber finds the serial in its struct, whatever the field is called there.
func (s *simulation) firstNumber(row any) int {
	for _, value := range row.(map[string]any)["s"].(map[string]any) {
		if number, ok := value.(float64); ok {
			return int(number)
		}
	}
	s.Fatalf("%v has no serial", row)
	return 0
}

func (s *simulation) noteMain() {
	s.mainAt[s.view().Heads()[refs.Main]] = s.refs[refs.Main]
	for _, w := range s.refs[refs.Main] {
		s.held[w] = true
	}
}

// check has Spark read every ref, and brings each sink up to main.
func (s *simulation) check() {
	s.noteMain()
	queries, want := []string{"SELECT 'main' ref, id, to_json(s) s FROM s.t"}, []string{}
	for name, writes := range s.refs {
		if name != refs.Main {
			queries = append(queries, fmt.Sprintf("SELECT '%s' ref, id, to_json(s) s FROM s.t VERSION AS OF '%[1]s'", name))
		}
		for id, serial := range rowsOf(writes) {
			want = append(want, fmt.Sprintf(`{"ref":%q,"id":%d,"serial":%d}`, name, id, serial))
		}
	}
	slices.Sort(want)
	got := s.lake.SparkRows(`SELECT ref, id, int(regexp_extract(s, ':([0-9]+)')) serial FROM (` + strings.Join(queries, " UNION ALL ") + ")")
	wantSameRefValue(s.T, "the rows of the refs", append([]string{}, got...), want)

	s.syncs.Worker("sync", "file:"+s.syncs.Dir+"/out", "postgresql:app.t", "kafka:"+s.topic).Exits(0)
	for name, rows := range map[string]testbed.Rows{
		"files": testbed.ReplayFiles(s.T, s.syncs.Dir+"/out"), "database": s.database.Rows("app.t"), "topic": s.kafka.Replay(s.topic, false),
	} {
		serials := map[int]int{}
		for key, row := range rows {
			var id int
			testbed.Must(s.T, json.Unmarshal([]byte(key), &id))
			serials[id] = s.firstNumber(row)
		}
		wantSameRefValue(s.T, "the rows in the "+name, serials, rowsOf(s.refs[refs.Main]))
	}
}
