// Package clusters tests Muster as a cluster runs it: started by a scheduler, against an etcd with TLS and a login.
package clusters
