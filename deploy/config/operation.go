package config

import "path/filepath"

// DrainPath exists while a project starts no new attempts. It is root's, and goes with the boot.
func DrainPath(project string) string { return filepath.Join("/run/ace/draining", project) }

// GetSocketUnit returns the name of the unit through which a connection starts a project's daemon.
func GetSocketUnit(project string) string { return "ace-" + project + "-authority.socket" }

// MirrorPath exists if a project's record is mirrored, and names the remote.
func MirrorPath(project string) string { return filepath.Join("/etc/ace/mirrors", project+".json") }

// MirrorMark holds the number of the last record that the mirror has. Its directory is all that the mirror's unit may write.
func (a Authority) MirrorMark() string { return filepath.Join(a.StateRoot, "mirror", "mark") }

// Store is the repository of bases and candidates.
func (p Project) Store() string { return filepath.Join(p.CandidateRoot, "candidates.git") }
