# The context is the directory that build.sh fills. PROGRAM is etcd or rank.
FROM scratch
ARG PROGRAM
COPY $PROGRAM /
