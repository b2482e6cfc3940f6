// Package isolation is the acceptance suite of the local sandbox. The table of promises is in inside/promises_test.go.
// TestMachine runs it on this machine's kernel, at each level, as root and as an ordinary uid. TestBed runs it on Linux
// 6.1 and 6.12, with and without user namespaces.
//
//	go test ./integration/isolation -v -run TestMachine/landlock-user/credentials
//	go test ./integration/isolation -v -run TestBed/vm-6.1$/TestPromises/default/sockets
package isolation
