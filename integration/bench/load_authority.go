package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// authorityStore swaps by recording notes, each connection on an attempt of its own.
type authorityStore struct {
	control *client.Client
	records []authorityRecord
}

type authorityRecord struct {
	attempt *client.Attempt
	// initial is the attempt's generation before the first note, and current the last one seen.
	initial, current uint64
}

func connectAuthority(ctx context.Context, connect func() (*client.Client, error), attempts []protocol.AttemptID) (*authorityStore, error) {
	control, err := connect()
	if err != nil {
		return nil, err
	}
	s := &authorityStore{control: control}
	for _, id := range attempts {
		own, err := connect()
		if err != nil {
			return nil, err
		}
		attempt := own.Attempt(id)
		status, err := attempt.GetStatus(ctx)
		if err != nil {
			return nil, err
		}
		s.records = append(s.records, authorityRecord{attempt, status.AuthorityGeneration, status.AuthorityGeneration})
	}
	return s, nil
}

func (s *authorityStore) read(ctx context.Context, connection int) error {
	record := s.records[connection]
	status, err := record.attempt.GetStatus(ctx)
	if err == nil && status.AuthorityGeneration != record.current {
		err = fmt.Errorf("read generation %d after %d was written", status.AuthorityGeneration, record.current)
	}
	return err
}

func (s *authorityStore) swap(ctx context.Context, connection int, payload []byte) error {
	record := &s.records[connection]
	reply, err := client.CallAttempt(ctx, record.attempt, protocol.RecordNote, protocol.Empty{},
		client.Options{Generation: record.current, Upload: []protocol.Source{protocol.BytesSource(payload)}})
	if err != nil {
		return err
	}
	record.current = reply.Generation
	return nil
}

// drain relies on authority_status, which answers once the journal's packs and ref are current.
func (s *authorityStore) drain(ctx context.Context) error {
	info, err := s.control.GetAuthorityInfo(ctx)
	if err == nil && info.Halted != "" {
		return fmt.Errorf("the journal halted: %s", info.Halted)
	}
	return err
}

// verify walks the timeline, which is read from the journal, newest first, and quotes the start of each note.
func (s *authorityStore) verify(ctx context.Context, connection, swaps int) error {
	const quoted = 64
	record, found := s.records[connection], 0
	for moment, err := range record.attempt.ListTimeline(ctx) {
		if err != nil {
			return err
		}
		if moment.Generation <= record.initial {
			break
		}
		found++
		want := string(payload(connection, swaps-found)[:quoted])
		if len(moment.Events) != 1 || !strings.Contains(moment.Events[0].Detail, want) {
			return fmt.Errorf("record %d of the journal is not note %d of %d", moment.Sequence, swaps-found+1, swaps)
		}
	}
	if found != swaps {
		return fmt.Errorf("%d notes were acknowledged, but the journal has %d", swaps, found)
	}
	return nil
}
