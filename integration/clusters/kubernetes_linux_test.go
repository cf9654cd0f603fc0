//go:build slow

package clusters

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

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

// kubelet starts a workload's pods, each with a root directory and process ids of its own.
type kubelet struct {
	workload
	t       *testing.T
	secrets map[string]map[string]string
}

func newKubelet(t *testing.T, manifest string) *kubelet {
	s := newSite(t, "/muster/")
	read := func(path string) string { return string(must(os.ReadFile(path))(t)) }
	k := &kubelet{t: t, secrets: map[string]map[string]string{
		"muster-etcd": {"endpoints": s.endpoint, "user": user, "password": password},
		"muster-tls":  {"ca.crt": read(s.holder.CACert), "tls.crt": read(s.holder.Cert), "tls.key": read(s.holder.Key)},
	}}
	documents := bytes.Split([]byte(read("../../deploy/kubernetes/"+manifest)), []byte("\n---\n"))
	check(t, yaml.Unmarshal(documents[len(documents)-1], &k.workload))
	return k
}

func (k *kubelet) variables(c container, index int) []string {
	all := []string{"KUBERNETES_SERVICE_HOST=127.0.0.1", fmt.Sprintf("HOSTNAME=%s-%d", k.Metadata.Name, index)}
	if k.Kind == "Job" {
		all = append(all, fmt.Sprint("JOB_COMPLETION_INDEX=", index))
	}
	all = append(all, "MUSTER_LOG=info") // the one addition, for awaitVerdict
	var references []string
	for _, v := range c.Env {
		value := strings.NewReplacer(references...).Replace(v.Value)
		if from := v.ValueFrom; from != nil && from.FieldRef.FieldPath == "metadata.namespace" {
			value = "default"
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
	enter := []string{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "--root", root}
	return start(k.t, k.variables(c, index), slices.Concat(enter, c.Command, c.Args)...)
}

func TestSlowKubernetes(t *testing.T) {
	for _, manifest := range []string{"job.yaml", "statefulset.yaml"} {
		t.Run(manifest, func(t *testing.T) {
			k := newKubelet(t, manifest)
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
