// Package forge tests outside effects. One contract runs against a real Gitea
// and against a local server that follows GitHub's published API.
package forge
