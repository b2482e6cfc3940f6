package bed

import (
	"context"
	"embed"
	"strings"
)

//go:embed recipes guest
var sources embed.FS

// artifacts are the cache directories that a bed boots from.
type artifacts struct {
	root   string // recipes/root.sh
	disk   string // recipes/disk.sh; VMs only
	kernel string // recipes/kernel.sh; VMs only
}

var kernelPackages = map[Kind]string{VM61: "linux-image-amd64", VM612: "linux-image-6.12-amd64"}

// build runs the recipes that kind needs. They are separate so that a change to
// the guest's own files does not download its packages again.
func build(ctx context.Context, kind Kind) (built artifacts, err error) {
	if err := Unavailable(kind); err != nil {
		return built, err
	}
	packages, err := cached(ctx, recipe{name: "packages", args: []string{osRelease("VERSION_CODENAME")}})
	if err != nil {
		return built, err
	}
	built.root, err = cached(ctx, recipe{name: "root", args: []string{packages}, reads: []string{"guest/*"}})
	if err != nil || kind == Namespaces {
		return built, err
	}
	built.disk, err = cached(ctx, recipe{name: "disk", args: []string{built.root}})
	if err != nil {
		return built, err
	}
	series := strings.TrimPrefix(string(kind), "vm-")
	built.kernel, err = cached(ctx, recipe{
		name:  "kernel",
		args:  []string{packages, kernelPackages[kind], series},
		reads: []string{"guest/vm-init.sh"},
	})
	return built, err
}
