package listing

import (
	"context"
	"slices"

	"github.com/ace-authority/ace/client"
	"github.com/ace-authority/ace/protocol"
)

// Question is an inbox event.
type Question struct {
	AttemptID protocol.AttemptID `json:"attempt_id"`
	Task      protocol.TaskID    `json:"task,omitzero"`
	TaskName  string             `json:"task_name,omitzero"`
	EventID   protocol.EventID   `json:"event_id"`
	Question  string             `json:"question,omitzero"`
	Answer    string             `json:"answer,omitzero"`
}

// IsAcceptingAnswer reports whether ListOpenQuestions has the open questions of an attempt that has not ended.
func IsAcceptingAnswer(summary protocol.Summary) bool {
	// An attempt that is being stopped as unanswered no longer waits for the answer, and its question is still open.
	return summary.WaitingFor == protocol.WaitAnswer || summary.Task != "" && (summary.WaitingFor == protocol.WaitClose || summary.WaitingFor == protocol.WaitFinish)
}

// ListOpenQuestions returns the questions of running workers, and then those of tasks that need an answer.
func ListOpenQuestions(ctx context.Context, c *client.Client) (questions []Question, err error) {
	var ids []protocol.AttemptID
	for summary, err := range c.ListAttempts(ctx, protocol.ListRequest{Active: true}) {
		if err != nil {
			return nil, err
		}
		if IsAcceptingAnswer(summary) {
			ids = append(ids, summary.AttemptID)
		}
	}
	tasks, _, err := ListTasks(ctx, c, TaskFilter{States: []protocol.TaskState{protocol.TaskNeedsAnswer}})
	if err != nil {
		return nil, err
	}
	for _, task := range tasks {
		if id := task.GetLatestAttemptID(); !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	for _, id := range ids {
		attempt := c.Attempt(id)
		status, err := attempt.GetStatus(ctx)
		if err != nil {
			return nil, err
		}
		for _, event := range status.OpenQuestions {
			text, err := attempt.FetchInboxText(ctx, event, protocol.QuestionFile)
			if err != nil {
				return nil, err
			}
			questions = append(questions, Question{AttemptID: id, Task: status.Task, TaskName: status.TaskName, EventID: event, Question: text})
		}
	}
	return questions, nil
}
