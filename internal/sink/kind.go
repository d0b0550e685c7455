package sink

import (
	"context"

	"github.com/lakeform/terraform-provider-iceberg/internal/storage"
)

// Kind describes one kind of sink. Its Terraform attributes and its flags are made from this.
type Kind struct {
	// Name is its attribute in Terraform, and starts the ids of its syncs.
	Name        string
	Description string
	Traits      Traits
	// Address is the attribute that says which index, table or folder. Its Parse returns the text for an id.
	Address Attribute
	// Options are the other attributes of a sync's block.
	Options []Attribute
	// Server describes the provider's block, which holds the Settings. It is empty if there is none.
	// Any Settings are then lists of places to look in, and attributes of the list resource.
	Server   string
	Settings []Attribute
	// Connect returns without connecting.
	Connect func(Environment) Server
}

// Attribute is one thing that users set.
type Attribute struct {
	Name        string
	Description string
	// Flag is its name on the command line, and Usage the help for that. A secret has none.
	Flag, Usage string
	// Bool holds "true" or "false", Number a positive whole number, and List texts with commas between them. Any other is text.
	Bool, Number, List bool
	// Repeated is a flag that may be given several times.
	Repeated bool
	Secret   bool
	// Local is an option that belongs to one process, such as a path, and so is never stored.
	Local bool
	// Parse, if set, checks the text. Texts with equal results mean the same.
	Parse func(text string) (any, error)
}

// Settings are the values of a kind's settings, by name.
type Settings map[string][]string

// Get returns a setting's value, or "".
func (s Settings) Get(name string) string {
	if values := s[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Environment is what a kind may use to reach its sinks. None of it comes from a record.
type Environment struct {
	Settings Settings
	// Storage reaches object stores with the user's own properties.
	Storage func(context.Context) (storage.Objects, error)
}

// Server is all the sinks of one kind. It is safe for concurrent use.
type Server interface {
	// Open returns a sink without connecting. The address has been through its Parse.
	Open(address string, local Options) Sink
	// List returns the address of every sync. It is empty if the settings name no server.
	List(ctx context.Context) ([]string, error)
}
