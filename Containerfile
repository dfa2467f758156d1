# The image of the DaemonSets in deploy/kubernetes: the static command, and no shell.
#   make dist-commands && podman build -t reachwire:latest .
FROM scratch
ARG TARGETARCH=amd64
COPY build/dist/reachwire-linux-${TARGETARCH} /usr/bin/reachwire
COPY LICENSE /usr/share/doc/reachwire/LICENSE
ENTRYPOINT ["/usr/bin/reachwire"]
