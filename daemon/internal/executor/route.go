package executor

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ace-authority/ace/daemon/internal/dispatch"
	"github.com/ace-authority/ace/daemon/internal/forge"
	"github.com/ace-authority/ace/deploy/config"
	"github.com/ace-authority/ace/protocol"
)

// selectForge keeps to the one that the assignment has used. Otherwise it is the one named, the one that has the base repository, or the default.
func selectForge(policy *config.ServicePolicy, order dispatch.Order) (string, error) {
	wanted, names := order.Parameters, slices.Sorted(maps.Keys(policy.Forges))
	named := cmp.Or(order.Earlier.Forge, wanted.ForgeServer)
	fitting := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		switch server := policy.Forges[name]; {
		case named != "":
			return name != named
		case wanted.Provenance != nil && !wanted.ForgeDefault:
			return repositoryAt(server, wanted.Provenance.BaseRepositoryURL) == ""
		default:
			return !server.Default && len(names) > 1
		}
	})
	if len(fitting) != 1 {
		return "", protocol.Errorf(protocol.PolicyUnmet, "the delivery fits %d of the policy's forges %v, and must fit one", len(fitting), names).
			WithNext("name it as forge_server in the delivery parameters, or correct the policy")
	}
	if target := order.Binding.Target; target != "" && target != fitting[0] {
		return "", protocol.Errorf(protocol.Conflict, "this assignment is delivered to %s, not to %s", fitting[0], target).WithNext("leave the target out")
	}
	return fitting[0], nil
}

// repositoryAt returns the policy's name for an address, or "" if it allows no such repository.
func repositoryAt(server config.Forge, address string) string {
	for _, name := range server.Repositories {
		if protocol.RepositoryURL(server.URL+"/"+name) == protocol.RepositoryURL(address) {
			return name
		}
	}
	return ""
}

// resolveRoute takes every address from the policy. The parameters only choose among them.
func resolveRoute(server config.Forge, order dispatch.Order) (forge.Route, error) {
	head, headRef := server.Repositories[0], config.DefaultHeadPrefix+string(order.AssignmentID)
	base, baseRef := head, server.BaseRefs[0]
	if p := order.Parameters.Provenance; p != nil {
		head, headRef, base, baseRef = repositoryAt(server, p.HeadRepositoryURL), p.HeadRef, repositoryAt(server, p.BaseRepositoryURL), p.BaseRef
	}
	var fault string
	switch {
	case head == "" || base == "":
		fault = "a repository that is not among the forge's repositories"
	case !slices.Contains(server.BaseRefs, baseRef):
		fault = "the base " + baseRef + ", which is not among the forge's base_refs"
	case !server.MayPush(headRef):
		fault = "the branch " + headRef + ", which is a base or does not match the forge's head_refs"
	}
	if fault != "" {
		return forge.Route{}, protocol.Errorf(protocol.PolicyUnmet, "the delivery names %s", fault).WithNext("correct the delivery parameters, or the policy")
	}
	branch := func(repository, name string) forge.Branch {
		owner, repository, _ := strings.Cut(repository, "/")
		return forge.Branch{Owner: owner, Repository: repository, Name: name}
	}
	route := forge.Route{URL: server.URL, Head: branch(head, headRef), Base: branch(base, baseRef)}
	if known := order.Earlier.Route; known != (protocol.Digest{}) && known != route.Digest() {
		return route, protocol.Errorf(protocol.Conflict, "assignment %s was delivered to another forge, repository or branch", order.AssignmentID).
			WithNext("restore its parameters and the policy, or use another assignment id")
	}
	return route, protocol.CheckBranch("head_ref", headRef)
}
