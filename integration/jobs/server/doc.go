// Package server is the acceptance test of a team's server, as docs/team-server.md
// sets one up. It runs the tests of the directory inside as root in a test bed:
//
//	go test ./integration/jobs/server -v -run TestBed/namespaces/TestMember
//	go test ./integration/jobs/server -bed vm-6.12
package server
