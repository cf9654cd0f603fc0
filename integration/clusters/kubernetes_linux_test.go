//go:build slow

package clusters

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func init() { slow = true }

// workload has the fields that a kubelet acts on. deploy/kubernetes/check holds the files to the real types.
type workload struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Parallelism, Replicas int
		Template              struct {
			Spec struct {
				Containers []container
				Volumes    []struct {
					Name   string
					Secret struct{ SecretName string }
				}
			}
		}
	}
}

type container struct {
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   *struct {
			FieldRef     struct{ FieldPath string }
			SecretKeyRef struct{ Name, Key string }
		}
	}
	VolumeMounts []struct{ Name, MountPath string }
}

// nodes is how many the cluster has. Pods take them in turn.
const nodes = 2

// kubelet starts a workload's pods, each with a root directory and process ids of its own.
type kubelet struct {
	workload
	*network
	hostNetwork bool
	secrets     map[string]map[string]string
}

func newKubelet(t *testing.T, manifest string, hostNetwork bool) *kubelet {
	s := newSite(t, "/muster/")
	read := func(path string) string { return string(must(os.ReadFile(path))(t)) }
	k := &kubelet{hostNetwork: hostNetwork, secrets: map[string]map[string]string{
		"muster-etcd": {"endpoints": "https://" + etcdAddress, "user": user, "password": password},
		"muster-tls":  {"ca.crt": read(s.holder.CACert), "tls.crt": read(s.holder.Cert), "tls.key": read(s.holder.Key)},
	}}
	documents := bytes.Split([]byte(read("../../deploy/kubernetes/"+manifest)), []byte("\n---\n"))
	check(t, yaml.Unmarshal(documents[len(documents)-1], &k.workload))
	dial := func() (net.Conn, error) { return net.Dial("tcp", strings.TrimPrefix(s.endpoint, "https://")) }
	k.network = newNetwork(t, k.Spec.Parallelism+k.Spec.Replicas, dial)
	return k
}

func (k *kubelet) variables(c container, index int) []string {
	pod, node := fmt.Sprintf("%s-%d", k.Metadata.Name, index), fmt.Sprint("node-", 23+index%nodes)
	fields := map[string]string{"metadata.namespace": "default", "metadata.name": pod, "spec.nodeName": node}
	all := []string{"KUBERNETES_SERVICE_HOST=127.0.0.1", "HOSTNAME=" + pod}
	if k.hostNetwork {
		all[1] = "HOSTNAME=" + node
	}
	if k.Kind == "Job" {
		all = append(all, fmt.Sprint("JOB_COMPLETION_INDEX=", index))
	}
	all = append(all, "MUSTER_LOG=info") // the one addition, for awaitVerdict
	var references []string
	for _, v := range c.Env {
		value := strings.NewReplacer(references...).Replace(v.Value)
		if from := v.ValueFrom; from != nil && from.FieldRef.FieldPath != "" {
			value = fields[from.FieldRef.FieldPath]
		} else if from != nil {
			value = k.secrets[from.SecretKeyRef.Name][from.SecretKeyRef.Key]
		}
		if value == "" || strings.Contains(value, "$(") {
			k.t.Fatalf("%s has the value %q", v.Name, value)
		}
		all, references = append(all, v.Name+"="+value), append(references, "$("+v.Name+")", value)
	}
	return all
}

// image lays out a pod's files, and returns their root.
func (k *kubelet) image() string {
	t, pod, root := k.t, k.Spec.Template.Spec, k.t.TempDir()
	check(t, os.Link(heat, filepath.Join(root, "heat")))
	check(t, os.Mkdir(filepath.Join(root, "proc"), 0o755))
	for _, mount := range pod.Containers[0].VolumeMounts {
		for _, volume := range pod.Volumes {
			if volume.Name != mount.Name {
				continue
			}
			check(t, os.MkdirAll(filepath.Join(root, mount.MountPath), 0o755))
			for name, content := range k.secrets[volume.Secret.SecretName] {
				check(t, os.WriteFile(filepath.Join(root, mount.MountPath, name), []byte(content), 0o644))
			}
		}
	}
	return root
}

func (k *kubelet) start(root string, index int) *process {
	c := k.Spec.Template.Spec.Containers[0]
	host := index
	if k.hostNetwork {
		host %= nodes
	}
	return start(k.t, k.variables(c, index), k.enter(host, index%nodes, root, slices.Concat(c.Command, c.Args)...)...)
}

func TestSlowKubernetes(t *testing.T) {
	for _, c := range []struct {
		manifest    string
		hostNetwork bool
	}{{"job.yaml", false}, {"statefulset.yaml", false}, {"statefulset.yaml", true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			k := newKubelet(t, c.manifest, c.hostNetwork)
			root := k.image()
			open := gate(t, filepath.Join(root, "out/heat.png"))
			var pods []*process
			for index := range k.Spec.Parallelism + k.Spec.Replicas {
				pods = append(pods, k.start(root, index))
			}
			pods[0].await("on 4 ranks")
			pods[2].kill()
			pods[0].awaitVerdict()
			// The Job's pod is started again. The StatefulSet has a spare waiting.
			if k.Kind == "Job" {
				pods = append(pods, k.start(root, 2))
			}
			open()
			for _, pod := range slices.Delete(slices.Clone(pods), 2, 3) {
				pod.wait(0)
			}
			pods[0].expect("recovered from the loss of ranks [2]: 4 left", answer)
		})
	}
}
