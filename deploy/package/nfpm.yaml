name: ace-authority
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: devel
maintainer: ACE authority maintainers <maintainers@ace.invalid>
description: |
  Verified record of what unattended coding agents did
  Launches each worker in a scope that it can prove empty, and records results
  and reviews in a git journal that no worker can write.
depends:
  - git (>= 1:2.36)
recommends:
  - dbus
  - polkitd
  - systemd (>= 252)
contents:
  - src: ${TREE}/bin/*
    dst: /usr/bin/
    expand: true
  - src: ${TREE}/share
    dst: /usr/share
    type: tree
    expand: true
scripts:
  postinstall: deploy/package/postinst
  preremove: deploy/package/prerm
