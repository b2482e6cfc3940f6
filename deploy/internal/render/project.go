package render

import (
	"slices"

	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/deploy/internal/spec"
)

// project is the data of a project's templates.
type project struct {
	spec.Layout
	Host                Host
	Authority, Launcher spec.Account
	// Owned and Roots are the project's two entries in the configuration.
	Owned config.Authority
	Roots config.Project
}

func newProject(l spec.Layout, host Host) *project {
	p := &project{Layout: l, Host: host, Authority: l.Account(spec.Authority), Launcher: l.Account(spec.Launcher)}
	p.Owned = config.Authority{Account: p.Authority.Account, SocketPath: l.Socket(), StateRoot: l.Data("state"), Composition: config.Launch}
	p.Roots = config.Project{
		JournalRepository: l.Data("journal.git"), EvidenceGitRef: config.EvidenceGitRef, CandidateRoot: l.Data("candidates"),
		EvidenceCheckoutRoot: l.Data("evidence"), AssignmentRoot: l.Data("assignments"),
		CampaignRepository: l.Data("campaigns.git"), CampaignStoreRoot: l.Data("campaign-store"),
		PeerCredentials: map[uint32]config.PeerCredentials{},
	}
	enrol := func(uids *[]uint32, peer spec.Account) {
		*uids = append(*uids, peer.UID)
		slices.Sort(*uids)
		p.Roots.PeerCredentials[peer.UID] = config.PeerCredentials{GID: peer.GID, Groups: peer.Groups, ScratchRoot: l.Scratch(peer.Role)}
	}
	enrol(&p.Roots.LauncherUIDs, p.Launcher)
	enrol(&p.Roots.ReviewerUIDs, l.Account(spec.Reviewer))
	enrol(&p.Roots.SupervisorUIDs, l.Account(spec.Supervisor))
	for _, slot := range l.EachSlot() {
		enrol(&p.Roots.WorkerUIDs, slot.Worker.Account)
	}
	if l.HasServices() {
		enrol(&p.Roots.ServiceExecutorUIDs, p.Executor())
		p.Owned.Composition, p.Roots.ServiceReceivers = config.Services, map[string]config.ServiceReceiver{spec.Executor: l.Receiver()}
	}
	return p
}

// PrivateDirs are the directories that only the authority may enter.
func (p *project) PrivateDirs() []string {
	r := p.Roots
	return []string{p.Owned.StateRoot, r.JournalRepository, r.CandidateRoot, r.EvidenceCheckoutRoot, r.AssignmentRoot, r.CampaignRepository, r.CampaignStoreRoot}
}

// SysusersPath is the file that defines a project's accounts.
func SysusersPath(project string) string { return "/etc/sysusers.d/ace-" + project + ".conf" }

// TmpfilesPath is the file that defines a project's directories.
func TmpfilesPath(project string) string { return "/etc/tmpfiles.d/ace-" + project + ".conf" }

// render adds the project's files to out, and its entries to deployment.
func (p *project) render(out *output, deployment *config.Deployment) {
	deployment.Authorities[p.Name], deployment.Projects[p.Name] = p.Owned, p.Roots
	out.template(SysusersPath(p.Name), "sysusers.conf", p)
	out.template(TmpfilesPath(p.Name), "tmpfiles.conf", p)
	out.template(unitPath(p.SocketUnit()), "daemon.socket", p)
	out.template(unitPath(p.DaemonUnit()), "daemon.service", p)
	out.template(unitPath(p.RunnerUnit()), "runner.service", p)
	out.template(unitPath(p.RuntimeUnit()), "runtime.service", p)
	if p.MetricsPort != 0 {
		out.template(unitPath(p.MetricsUnit()), "metrics.socket", p)
	}
	if p.Mirror.Remote != "" {
		out.document(config.MirrorPath(p.Name), p.Mirror)
		out.template(unitPath(p.MirrorUnit("service")), "mirror.service", p)
		out.template(unitPath(p.MirrorUnit("timer")), "mirror.timer", p)
	}
	for _, slot := range p.EachSlot() {
		deployment.Mappings[slot.ID] = p.renderSlot(out, slot)
	}
	p.renderServices(out)
	if p.HasTeam() {
		out.document(config.TeamPath(p.Name), p.GetTeam())
		out.template(unitPath(p.MemberSocketUnit()), "members.socket", p)
	}
	// The rule comes last, so that it never names a unit that has no file yet.
	// It sorts early, because the first rule that answers decides.
	out.template("/etc/polkit-1/rules.d/05-ace-"+p.Name+".rules", "polkit.rules", p)
}
