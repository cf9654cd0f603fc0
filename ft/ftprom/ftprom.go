// Package ftprom offers a rank's metrics to Prometheus. It is apart from package ft so that only the
// programs that use it link Prometheus's client.
package ftprom

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-ft/muster/ft"
)

// NewCollector returns a collector of [ft.Job.Metrics]. It reads them at each scrape, and costs nothing
// in between. The samples do not say whose they are: to tell the ranks or jobs of one registry apart,
// register each with [prometheus.WrapRegistererWith].
func NewCollector(job *ft.Job) prometheus.Collector { return collector{job} }

type collector struct{ job *ft.Job }

// Describe uses a scrape, in which every name appears from the start.
func (c collector) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(c, descriptions)
}

func (c collector) Collect(samples chan<- prometheus.Metric) {
	for m := range c.job.Metrics() {
		var names, values []string
		for _, name := range slices.Sorted(maps.Keys(m.Labels)) {
			names, values = append(names, name), append(values, strings.ToValidUTF8(m.Labels[name], "?"))
		}
		kind := prometheus.GaugeValue
		if m.Counter {
			kind = prometheus.CounterValue
		}
		description := prometheus.NewDesc(m.Name, help[m.Name], names, nil)
		sample, err := prometheus.NewConstMetric(description, kind, m.Value, values...)
		if err != nil {
			sample = prometheus.NewInvalidMetric(description, err)
		}
		samples <- sample
	}
}

var help = map[string]string{
	"muster_messages_total":      "Messages sent and received, by protocol.",
	"muster_message_bytes_total": "Bytes of messages sent and received, by protocol.",
	"muster_retries_total":       "Direct copies that were tried again.",
	"muster_fallbacks_total":     "Transfers that gave up one protocol for another.",
	"muster_rail_frames_total":   "Frames carried by a local rail.",
	"muster_rail_bytes_total":    "Bytes carried by a local rail.",
	"muster_rail_links":          "Working links on a local rail.",

	"muster_rail_latency_seconds":            "The one-way time learnt of a local RDMA rail, or 0.",
	"muster_rail_bandwidth_bytes_per_second": "The bandwidth learnt of a local RDMA rail, or 0.",

	"muster_failovers_total":      "Links lost on a local rail.",
	"muster_rail_shuns_total":     "Times that work was moved off a link on a local rail because it was late.",
	"muster_link_evictions_total": "Times that the idle links to a peer were closed.",
	"muster_queue_length":         "Entries in each of the rank's queues.",
	"muster_buffered_bytes":       "Bytes that Bsend holds.",
	"muster_contexts":             "Communicators and windows that are open.",
	"muster_failed_ranks":         "Ranks that this one knows to have failed.",

	"muster_etcd_unreachable":          "1 while etcd has not answered this rank for a lease period.",
	"muster_etcd_outages_total":        "Times that etcd has not answered this rank for a lease period.",
	"muster_etcd_leases_lost_total":    "Leases of this rank that ran out or were revoked.",
	"muster_etcd_writes_refused_total": "Writes that etcd refused, as it does when it is full.",
	"muster_shortages_total":           "Connections that failed because this process lacked descriptors, ports or memory.",
}
