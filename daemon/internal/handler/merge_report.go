package handler

import (
	"github.com/ace-authority/ace/daemon/internal/ledger"
	"github.com/ace-authority/ace/protocol"
	"github.com/ace-authority/ace/protocol/record"
)

func reportMerge(c *call, report protocol.MergeReport) (emptyResponse, error) {
	var batch *ledger.MergeBatch
	var err error
	end, ids := record.MergeEnded{}, report.Tasks
	if report.Draft != "" {
		if batch, err = c.findOwnBatch(report.BatchRef); err != nil {
			return emptyResponse{}, err
		}
		if end.Base, end.Involved = batch.Base, batch.Involved; report.Result == protocol.BranchMoved {
			ids = batch.ListTaskIDs()
		}
	}
	if report.Error != nil {
		if end.Error, end.Cause = new(record.Blob), protocol.MergeError; report.Result == protocol.ForgeCheckFailed {
			end.Cause = protocol.MergeCheckFailed
		}
		if *end.Error, err = c.stageBytes(encodeTaskError(report.Error)); err != nil {
			return emptyResponse{}, err
		}
	}
	var events record.Events
	for index, id := range ids {
		task, err := c.Engine.GetTask(id)
		if err != nil {
			return emptyResponse{}, err
		}
		// A task may have left the queue since the step began.
		if !task.IsQueuedIn(report.Queue) || report.Result == protocol.BatchOutdated || report.Result == protocol.BranchMoved && batch != nil && batch.Entries[index].Head != task.Merge.Head {
			continue
		}
		if end.Task = id; report.Result == protocol.BranchMoved {
			end = record.MergeEnded{Task: id, Commit: report.Commit}
		}
		switch isForge := task.Merge.Terms.IsForge; {
		case report.Result == protocol.ForgeCheckFailed && (!isForge || batch == nil):
			return emptyResponse{}, protocol.Invalid("%s is only for a batch on a forge", report.Result)
		case report.Result != protocol.BranchMoved || isForge:
		case batch == nil || report.Commit != batch.GetHead() || !batch.HasPassed():
			return emptyResponse{}, protocol.Errorf(protocol.Conflict, "commit %s is not the head of a batch that has passed its checks", report.Commit.Short()).WithReason(protocol.StaleGeneration)
		default:
			end.Commit = batch.Commits[index]
		}
		if err := c.checkMayAdvance(task); err != nil {
			return emptyResponse{}, err
		}
		events = append(events, end)
	}
	if batch != nil {
		result := record.BatchAbandoned
		if report.Result == protocol.BranchMoved {
			result = record.BatchMerged
		}
		events = append(events, record.MergeBatchEnded{BatchRef: report.BatchRef, Result: result})
	}
	outcome, err := c.mutateMergeQueue(events)
	return emptyResponse{Outcome: outcome}, err
}
