// Package protected is the acceptance suite of protected mode. It builds the
// shipped commands, boots each test bed once, and runs the tests of the
// directory inside as root there. Each is reported as a subtest of its bed:
//
//	go test ./integration/protected
//	go test ./integration/protected -v -run TestBed/namespaces/TestWorker
package protected
