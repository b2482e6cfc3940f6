package scheduler

import "github.com/ace-authority/ace/protocol"

// maxNotifications bounds the notification commands that run at once, so that they leave most of a runner's claims to tasks.
const maxNotifications = 8

// planNotifications offers each task's next notice. It comes after all other offers.
func (p *planner) planNotifications() {
	count := 0
	for id := range p.Claims {
		if id.Kind == protocol.Notify {
			count++
		}
	}
	for _, task := range p.ActiveTasks {
		if len(task.Notices) == 0 || count >= maxNotifications {
			continue
		}
		id := protocol.ActionID{Kind: protocol.Notify, Task: task.ID, Ordinal: task.Notices[0].Number}
		if _, isClaimed := p.Claims[id]; !isClaimed && p.findObstacle(task, id) == nil {
			p.Offers, count = append(p.Offers, Offer{ActionID: id}), count+1
		}
	}
}
