#!/bin/sh -eu
# build.sh RELEASE OUT ARCH...: builds a .deb and a tarball for each architecture. Run it at the top of the source tree.
release=$1 out=$2
shift 2
case $release in
v[0-9]*.*) version=${release#v} ;;
# Commit ids have no order, and apt must not take a later build for a downgrade.
*) version=0~$(TZ=UTC git log -1 --format=%cd. --date=format-local:%Y%m%d%H%M%S 2>/dev/null || true)$release ;;
esac
export CGO_ENABLED=0 GOFLAGS=-trimpath
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"
build() {
	GOARCH=$1 go build -ldflags "-s -w -X github.com/ace-authority/ace/protocol.Release=$release" -o "$work/$1/bin/" ./client/cmd/... ./daemon/cmd/... ./deploy/cmd/...
}

# The manual and the completions come from the commands themselves.
host=$(go env GOHOSTARCH) share=$work/share
build "$host"
mkdir -p "$share/man/man1" "$share/bash-completion/completions" "$share/zsh/vendor-completions" "$share/fish/vendor_completions.d" "$share/doc/ace-authority" "$share/ace/apparmor"
go run ./deploy/package/manual -bin "$work/$host/bin" -man "$share/man/man1"
gzip -9n "$share"/man/man1/*
for command in ace-assign ace-deploy ace-mcp project-context; do
	"$work/$host/bin/$command" completion bash >"$share/bash-completion/completions/$command"
	"$work/$host/bin/$command" completion zsh >"$share/zsh/vendor-completions/_$command"
	"$work/$host/bin/$command" completion fish >"$share/fish/vendor_completions.d/$command.fish"
done
cp -R README.md CHANGELOG.md docs "$share/doc/ace-authority"
cp deploy/monitoring/alerts.yml deploy/monitoring/dashboard.json "$share/ace"
go run ./deploy/package/apparmor >"$share/ace/apparmor/ace-authority"

for arch; do
	[ "$arch" = "$host" ] || build "$arch"
	cp -R "$share" "$work/$arch"
	chmod -R u=rwX,go=rX "$work/$arch"
	tar --create --gzip --owner=0 --group=0 --sort=name --directory "$work/$arch" --file "$out/ace-authority_${version}_linux_$arch.tar.gz" bin share
	ARCH=$arch VERSION=$version TREE=$work/$arch go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 package --packager deb --config deploy/package/nfpm.yaml --target "$out"
done
