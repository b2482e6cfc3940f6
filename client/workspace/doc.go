// Package workspace completes a checkout from the user's repository, and finds the work in a checkout that git
// holds or hides. It knows no attempts, and serves both the launcher and a scope's host.
package workspace
