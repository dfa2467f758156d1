# make dist stages the files with make install, and sets the variables.
name: reachwire
arch: ${ARCH}
version: ${VERSION}
section: net
maintainer: The reachwire project
homepage: https://github.com/reachwire/reachwire
license: Apache-2.0
description: |
  Tell whether hosts can reach each other over UCX, before a job runs
  The reachwire command, the C library libreachwire with its header, and the
  guard for unmodified UCX programs.
overrides:
  deb:
    depends: ["libc6 (>= 2.34)"]
  rpm:
    depends: ["glibc >= 2.34"]
contents:
  - src: ${STAGE}/usr/bin/*
    dst: /usr/bin
    expand: true
  - src: ${STAGE}/usr/include/*
    dst: /usr/include
    expand: true
  - src: ${STAGE}${LIBDIR}/
    dst: ${LIBDIR}
    expand: true
  - src: ${STAGE}/usr/share/
    dst: /usr/share
    expand: true
scripts:
  postinstall: deploy/packages/ldconfig
  postremove: deploy/packages/ldconfig
