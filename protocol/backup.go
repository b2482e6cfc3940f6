package protocol

import "time"

// BackupSchema names the format of a backup's manifest.
const BackupSchema = "ace.backup/v1"

// Backup is the manifest of a copy of an authority's state.
type Backup struct {
	Schema    string    `json:"schema"`
	CreatedAt time.Time `json:"created_at"`
	Mode      Mode      `json:"mode"`
	// Project is set in protected mode, where the records name its slots.
	Project ProjectID `json:"project_id,omitzero"`
	// Root is the journal's first commit, which identifies it.
	Root    Commit     `json:"journal_id"`
	Journal BackupPart `json:"journal"`
	Store   BackupPart `json:"candidates"`
}

// BackupPart is one repository: its git pack, and its refs.
type BackupPart struct {
	Part
	Refs    map[string]Commit `json:"refs"`
	Shallow []Commit          `json:"shallow,omitzero"`
}
