package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

// exampleWorkspace has the lake that every example may assume.
func exampleWorkspace(t *testing.T, l *testbed.Lake) *testbed.Workspace {
	t.Helper()
	w := l.Workspace()
	w.CLI = "terraform" // OpenTofu has no actions, queries or identities
	w.Env = append(w.Env, "OPENSEARCH_URL="+testbed.StartOpenSearch(t).URL)
	w.Python(`
		from pyiceberg.schema import Schema
		from pyiceberg.types import ListType, LongType, NestedField as F, StringType, StructType, TimestamptzType
		catalog.create_namespace("sales")
		t = catalog.create_table("sales.orders", Schema(
			F(1, "id", LongType(), required=True),
			F(2, "mv", StructType(F(5, "version", LongType()), F(6, "value", StringType()))),
			F(3, "items", ListType(7, StructType(F(8, "sku", StringType()), F(9, "quantity", LongType())), element_required=False)),
			F(4, "placed_at", TimestamptzType()),
			identifier_field_ids=[1]))
		def order(i):
			row = {"id": i, "mv": {"version": i, "value": "v"}, "items": [{"sku": "tea", "quantity": i}], "placed_at": i}
			return pa.Table.from_pylist([row], t.schema().as_arrow())
		t.append(order(1))
		first = t.current_snapshot().snapshot_id
		t.append(order(2))
		t.append(order(3))
		t.manage_snapshots().create_tag(first, "v1").commit()
		t.manage_snapshots().create_branch(t.current_snapshot().snapshot_id, "audit").commit()
		t.append(order(4), branch="audit")`)
	return w
}

var (
	exampleAction = regexp.MustCompile(`(?m)^action "(\w+)" "(\w+)"`)
	exampleIndex  = regexp.MustCompile(`(index += "|opensearch:)\w+`)
	exampleImport = regexp.MustCompile(`(?m)^terraform import (\S+)`)
)

func TestExamples(t *testing.T) {
	t.Parallel()
	root := filepath.Join(testbed.Root(), "examples")
	for _, kind := range []string{"resources", "data-sources", "functions", "actions", "list-resources"} {
		names, err := os.ReadDir(filepath.Join(root, kind))
		testbed.Must(t, err)
		for _, name := range names {
			t.Run(kind+"/"+name.Name(), func(t *testing.T) {
				t.Parallel()
				runExample(t, filepath.Join(root, kind, name.Name()))
			})
		}
	}
	t.Run("provider", func(t *testing.T) {
		t.Parallel()
		w := testbed.NewLocalLake(t).Workspace()
		w.Write("versions.tf", exampleFiles(t, filepath.Join(root, "provider"))["provider.tf"])
		w.Apply(block("namespace", "n", `name = ["n"]`))
	})
}

func TestExamplesOfSinks(t *testing.T) {
	t.Parallel()
	read := func(name string) string {
		return exampleFiles(t, filepath.Join(testbed.Root(), "examples", "sinks", name))["main.tf"]
	}
	want := func(w *testbed.Workspace) testbed.Rows {
		return testbed.PythonJSON[testbed.Rows](w.Lake,
			`show({str(r["id"]): r["mv"] for r in catalog.load_table("sales.orders").scan().to_arrow().to_pylist()})`)
	}
	member := func(rows testbed.Rows, name string) testbed.Rows {
		for id, row := range rows {
			rows[id] = row.(map[string]any)[name]
		}
		return rows
	}
	t.Run("opensearch", func(t *testing.T) {
		t.Parallel()
		w, search := exampleWorkspace(t, testbed.NewLake(t)), testbed.StartOpenSearch(t)
		index := search.Index()
		w.Apply(exampleIndex.ReplaceAllString(read("opensearch"), "${1}"+index))
		member(search.Documents(index), "mv").MustEqual(t, want(w))
	})
	t.Run("postgresql", func(t *testing.T) {
		t.Parallel()
		w, database := exampleWorkspace(t, testbed.NewLake(t)), testbed.NewDatabase(t)
		w.Env = append(w.Env, "POSTGRESQL_URL="+database.URL)
		w.Apply(read("postgresql")).Says("CREATE TABLE")
		member(database.Rows("app.orders"), "mv").MustEqual(t, want(w))
	})
	t.Run("files", func(t *testing.T) {
		t.Parallel()
		w := exampleWorkspace(t, testbed.NewS3Lake(t))
		w.Apply(strings.ReplaceAll(read("files"), "s3://feeds", w.Config.Warehouse))
		testbed.PythonJSON[testbed.Rows](w.Lake, fmt.Sprintf(`
			import pyarrow.parquet as pq
			store = catalog._load_file_io(location=%[1]q).fs_by_scheme("s3", None)
			events = pq.read_table(%[1]q.removeprefix("s3://") + "/orders", filesystem=store).to_pylist()
			show({event["id"]: event["row"]["mv"] for event in events})`, w.Config.Warehouse)).MustEqual(t, want(w))
	})
}

func exampleFiles(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	testbed.Must(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		testbed.Must(t, err)
		files[entry.Name()] = string(text)
	}
	return files
}

func runExample(t *testing.T, dir string) {
	w, files := exampleWorkspace(t, testbed.NewLake(t)), exampleFiles(t, dir)
	index := testbed.StartOpenSearch(t).Index() // all tests share the server
	for name, text := range files {
		files[name] = exampleIndex.ReplaceAllString(text, "${1}"+index)
		if !strings.HasPrefix(name, "import") {
			w.Write(name, files[name])
		}
	}
	if _, isQuery := files["list-resource.tfquery.hcl"]; isQuery {
		w.Write("provider.tf", `provider "iceberg" {}`)
		if strings.HasSuffix(dir, "_sync") {
			w.Env = append(w.Env, "OPENSEARCH_URL=") // other tests' syncs come and go there
			w.TryApply(block("changelog_sync", "x", `table = "sales.orders"; file = { path = "out/orders" }`)).Exits(0)
		}
		w.Terraform("query").Exits(0).Says("list." + filepath.Base(dir))
		return
	}
	w.Terraform("apply", "-auto-approve").Exits(0)
	for _, action := range exampleAction.FindAllStringSubmatch(files["action.tf"], -1) {
		w.Terraform("apply", "-auto-approve", "-invoke=action."+action[1]+"."+action[2]).Exits(0).Says("1 invoked")
	}

	// Each import starts from an empty state, and finds what the lake holds by now.
	for name, text := range files {
		if !strings.HasPrefix(name, "import") {
			continue
		}
		fresh := w.Lake.Workspace()
		fresh.CLI, fresh.Env = w.CLI, w.Env
		if name != "import.sh" {
			fresh.Plan(`provider "iceberg" {}`+"\n"+text, "-generate-config-out=generated.tf").Exits(0).Says("to import, 0 to add")
			continue
		}
		for _, command := range exampleImport.FindAllStringSubmatch(text, -1) {
			kind, label, _ := strings.Cut(strings.TrimPrefix(command[1], "iceberg_"), ".")
			fresh.Write(label+".tf", block(kind, label, ""))
		}
		script := fresh.Command("bash", "-ec", text)
		script.Env = append(script.Env, "PATH="+filepath.Dir(w.TerraformPath())+string(os.PathListSeparator)+os.Getenv("PATH"))
		if output, err := script.CombinedOutput(); err != nil || !strings.Contains(string(output), "Import successful") {
			t.Errorf("import.sh: %v\n%s", err, output)
		}
	}
}
