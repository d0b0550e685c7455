package postgresql_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/lakeform/terraform-provider-iceberg/internal/sink"
	"github.com/lakeform/terraform-provider-iceberg/internal/sink/sinktest"
	"github.com/lakeform/terraform-provider-iceberg/internal/test/testbed"
)

func TestTwins(t *testing.T) {
	t.Parallel()
	db := testbed.NewEmptyDatabase(t)
	server := connect(db.URL)
	sinktest.Twins(t, func(*testing.T) sinktest.Subject { return subject(db, server, "app.t"+strings.ToLower(rand.Text())) })
}

func TestTheApplicationsOwnRowDoesNotHideATwin(t *testing.T) {
	t.Parallel()
	stages := sinktest.Play(t, `t.append(orders([1, 2, 3]))`, "t.append(orders([1], 2))\nt.delete('id = 2')", `t.delete("mv.version = 2")`)
	b, db := newBed(t)
	db.Query("CREATE TABLE app.orders (id bigint PRIMARY KEY, mv jsonb, items jsonb); INSERT INTO app.orders (id) VALUES (1), (7); " +
		"GRANT SELECT, INSERT, UPDATE, DELETE ON app.orders TO " + db.Role)
	b.Definition.Options = sink.Options{"if_exists": "adopt"}
	b.Apply(stages[0])
	db.Query("INSERT INTO app.orders (id) VALUES (99)")
	b.Sync(stages[1])
	b.Sync(stages[2])
	sinktest.Same(t, "rows", lines(db, "SELECT id, mv -> 'version' FROM app.orders ORDER BY 1"), "1|1; 3|1; 99|")
}
