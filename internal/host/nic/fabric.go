package nic

// Fabric is what an RDMA network's administrator prescribes for its connections. The zero value is the default.
type Fabric struct {
	// AckTimeout has a packet sent again after 4.096 µs << AckTimeout.
	AckTimeout uint8
	// GIDIndex is the entry of each port's table to use as its address. Nil chooses one.
	GIDIndex *uint8
	// PKey is a partition key, with or without its membership bit. Zero stands for each port's first.
	PKey                       uint16
	ServiceLevel, TrafficClass uint8
}
