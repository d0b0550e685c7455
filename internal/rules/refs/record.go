package refs

import "encoding/json"

// RecordPrefix starts the table property that holds what Iceberg does not store about a branch.
const RecordPrefix = "terraform.branch."

const recordVersion = 1

type branchRecord struct {
	Version        int    `json:"version"`
	CreationTimeMs *int64 `json:"creation_time_ms"`
	// Discarded means that it was started again at the cost of unpublished commits.
	Discarded bool `json:"discarded,omitempty"`
}

func newRecord(createdMs int64, discarded bool) string {
	text, _ := json.Marshal(branchRecord{recordVersion, &createdMs, discarded}) // it holds only plain values
	return string(text)
}

func (t *Table) record(branch string) (record branchRecord, _ error) {
	err := json.Unmarshal([]byte(t.properties()[RecordPrefix+branch]), &record)
	if record.Version > recordVersion {
		return branchRecord{}, t.newerProperty(RecordPrefix+branch, record.Version, recordVersion)
	}
	if err != nil {
		record = branchRecord{} // no property, or not ours
	}
	return record, nil
}

// CreationTimeMs is when a branch was made, or nil for one that was made elsewhere.
func (t *Table) CreationTimeMs(branch string) (*int64, error) {
	record, err := t.record(branch)
	return record.CreationTimeMs, err
}

func (t *Table) newerProperty(key string, version, known int) error {
	return ErrNewerFormat.Errorf("The property %q of %s has format version %d, and this provider reads up to %d. Upgrade the provider.",
		key, t.Name, version, known)
}
