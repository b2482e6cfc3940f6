# Sourced by both demos.

title() { printf '\n== %s\n' "$*"; }

# show prints a command line and runs it.
show() {
	printf '\n$ %s\n' "$1"
	eval "$1" 2>&1
}

# make_project copies the sample project from $1 to $2 and commits it.
make_project() {
	cp -R "$1" "$2"
	git -C "$2" init --quiet --initial-branch=main
	git -C "$2" config user.name Demo
	git -C "$2" config user.email demo@ace.invalid
	git -C "$2" add --all
	git -C "$2" commit --quiet --message 'Add slug.sh'
}

# newest prints the id of the newest attempt in a status table.
newest() { awk '/^att-/ && !seen++ { print $1 }'; }
