package config

import "path/filepath"

// roots returns the directories that only the project's authority may enter, by their fields' names.
func (p Project) roots() map[string]string {
	return map[string]string{
		"journal_repository":     p.JournalRepository,
		"evidence_checkout_root": p.EvidenceCheckoutRoot,
		"assignment_root":        p.AssignmentRoot,
		"candidate_root":         p.CandidateRoot,
		"campaign_repository":    p.CampaignRepository,
		"campaign_store_root":    p.CampaignStoreRoot,
	}
}

// CheckPlacement checks the owner, mode and ancestry of every directory that
// the installation names. It opens none of them.
func (i *Installation) CheckPlacement() error { return system.checkPlacement(i) }

func (t tree) checkPlacement(i *Installation) error {
	var f faults
	authority, project := authorityPath(i.AuthorityID), projectPath(i.ProjectID)
	f.check(authority+".state_root", t.privateDirectory(i.Authority.StateRoot, i.Authority.UID))
	_, err := t.directory(filepath.Dir(i.Authority.SocketPath), i.Authority.UID)
	f.check(authority+".socket_path", err)
	for name, path := range i.Project.roots() {
		f.check(member(project, name), t.privateDirectory(path, i.Authority.UID))
	}
	for uid, peer := range i.Project.PeerCredentials {
		f.check(credentialsPath(project, uid)+".scratch_root", t.privateDirectory(peer.ScratchRoot, uid))
	}
	for id, receiver := range i.Project.ServiceReceivers {
		t.checkReceiver(&f, member(project+".service_receivers", id), receiver, i.Account(receiver.ExecutorUID))
	}
	return f.err("the directories of project "+i.ProjectID+" are not protected", "correct each owner and mode; sudo ace-deploy init --apply restores those that it made")
}
