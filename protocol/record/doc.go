// Package record is the public schema of the journal's records and events.
//
// Each entry of the journal is one [Record], stored as one line of JSON. It describes one mutation: who caused it, and
// the events that it produced. Entries are numbered from 1, and that sequence number is not part of the record.
// Read an entry with [Parse], and switch on the types of its Events.
//
// A record holds ids, digests and sizes. Free text and files are payloads, which an event names with a [Blob].
//
// The package has no rules and does no I/O: a record that parses is well formed, but only an audit of the whole
// journal shows that its events were allowed.
package record
