//go:build verbs

package ibv

/*
#include <arpa/inet.h>
#include <infiniband/verbs.h>

// Requests are built here, because they hold unions and point to each other.
static int post_send(struct ibv_qp *qp, uint64_t id, enum ibv_wr_opcode opcode, struct ibv_sge local,
		uint32_t immediate, uint64_t address, uint32_t key) {
	struct ibv_send_wr *bad, request = {
		.wr_id = id, .opcode = opcode, .sg_list = &local, .num_sge = local.length > 0,
		.imm_data = htonl(immediate), .wr.rdma = {.remote_addr = address, .rkey = key},
	};
	return ibv_post_send(qp, &request, &bad);
}

static int post_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge local) {
	struct ibv_recv_wr *bad, request = {.wr_id = id, .sg_list = &local, .num_sge = 1};
	return ibv_post_recv(qp, &request, &bad);
}
*/
import "C"

import "errors"

// How many requests the two queues of a queue pair hold.
const (
	SendDepth    = 16
	ReceiveDepth = 8
)

const (
	// Soft-RoCE takes 7 to mean for ever.
	retries = 6
	// The code of 0.64 ms, the pause after a message that found no receive.
	notReadyPause = 12
	hopLimit      = 64
)

// Service is how the fabric is to treat a queue pair's packets.
type Service struct {
	PKeyIndex uint16
	// AckTimeout has a packet sent again after 4.096 µs << AckTimeout.
	AckTimeout uint8
	// TrafficClass goes in the global route header, if there is one.
	Level, TrafficClass uint8
}

// QueuePair is a reliable connection. Every request completes.
type QueuePair struct {
	port    C.uint8_t
	service Service
	qp      *C.struct_ibv_qp
}

// NewQueuePair returns one that takes receives, and is not yet connected.
func (d *Device) NewQueuePair(port int, service Service, completions *CompletionQueue) (*QueuePair, error) {
	q := &QueuePair{port: C.uint8_t(port), service: service}
	if err := q.create(d, completions.cq); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *QueuePair) create(d *Device, cq *C.struct_ibv_cq) (errno error) {
	if q.qp, errno = C.ibv_create_qp(d.domain, &C.struct_ibv_qp_init_attr{
		send_cq: cq, recv_cq: cq, qp_type: C.IBV_QPT_RC, sq_sig_all: 1,
		cap: C.struct_ibv_qp_cap{max_send_wr: SendDepth, max_recv_wr: ReceiveDepth, max_send_sge: 1, max_recv_sge: 1},
	}); q.qp == nil {
		return failure("ibv_create_qp", errno)
	}
	return q.modify("INIT", C.IBV_QP_PKEY_INDEX|C.IBV_QP_PORT|C.IBV_QP_ACCESS_FLAGS, &C.struct_ibv_qp_attr{
		qp_state: C.IBV_QPS_INIT, port_num: q.port, pkey_index: C.uint16_t(q.service.PKeyIndex),
		qp_access_flags: C.uint(RemoteRead | RemoteWrite),
	})
}

func (q *QueuePair) modify(state string, mask C.int, attr *C.struct_ibv_qp_attr) error {
	return status("ibv_modify_qp to "+state, C.ibv_modify_qp(q.qp, attr, mask|C.IBV_QP_STATE))
}

// Number names the queue pair on its device.
func (q *QueuePair) Number() uint32 { return uint32(q.qp.qp_num) }

// Endpoint is one end of a connection. It has a fixed size, so that it can be sent as it is.
type Endpoint struct {
	GID [16]byte
	// Number is the queue pair's, and Sequence that of its first packet. Both have 24 bits.
	Number, Sequence uint32
	LID              uint16
	GIDIndex, MTU    uint8
	Global           bool
	// Reads is how many RDMA reads it makes and serves at once. Further ones wait in its send queue.
	Reads uint8
}

// Connect makes the queue pair ready to receive and to send.
func (q *QueuePair) Connect(own, peer Endpoint) error {
	path := C.struct_ibv_ah_attr{dlid: C.uint16_t(peer.LID), sl: C.uint8_t(q.service.Level), port_num: q.port}
	if own.Global || peer.Global {
		path.is_global = 1
		path.grh = C.struct_ibv_global_route{
			dgid: peer.GID, sgid_index: C.uint8_t(own.GIDIndex), hop_limit: hopLimit, traffic_class: C.uint8_t(q.service.TrafficClass),
		}
	}
	reads := C.uint8_t(min(own.Reads, peer.Reads))
	const toReceive = C.IBV_QP_AV | C.IBV_QP_PATH_MTU | C.IBV_QP_DEST_QPN | C.IBV_QP_RQ_PSN | C.IBV_QP_MAX_DEST_RD_ATOMIC | C.IBV_QP_MIN_RNR_TIMER
	if err := q.modify("RTR", toReceive, &C.struct_ibv_qp_attr{
		qp_state: C.IBV_QPS_RTR, ah_attr: path, path_mtu: uint32(min(own.MTU, peer.MTU)), dest_qp_num: C.uint32_t(peer.Number),
		rq_psn: C.uint32_t(peer.Sequence), max_dest_rd_atomic: reads, min_rnr_timer: notReadyPause,
	}); err != nil {
		return err
	}
	const toSend = C.IBV_QP_SQ_PSN | C.IBV_QP_MAX_QP_RD_ATOMIC | C.IBV_QP_RETRY_CNT | C.IBV_QP_RNR_RETRY | C.IBV_QP_TIMEOUT
	return q.modify("RTS", toSend, &C.struct_ibv_qp_attr{
		qp_state: C.IBV_QPS_RTS, sq_psn: C.uint32_t(own.Sequence), max_rd_atomic: reads,
		retry_cnt: retries, rnr_retry: retries, timeout: C.uint8_t(q.service.AckTimeout),
	})
}

// Local is memory within a region. The zero Local is no bytes.
type Local struct {
	Bytes  []byte
	Region *Region
}

// Part returns n bytes from an offset on.
func (l Local) Part(offset, n int) Local { return Local{l.Bytes[offset:][:n:n], l.Region} }

func (l Local) element() C.struct_ibv_sge {
	if l.Region == nil {
		return C.struct_ibv_sge{}
	}
	return C.struct_ibv_sge{addr: address(l.Bytes), length: C.uint32_t(len(l.Bytes)), lkey: l.Region.mr.lkey}
}

// Remote is a place in a peer's memory.
type Remote struct {
	Address uint64
	Key     uint32
}

func (q *QueuePair) post(id uint64, opcode uint32, local Local, immediate uint32, remote Remote) error {
	return status("ibv_post_send", C.post_send(q.qp, C.uint64_t(id), opcode, local.element(),
		C.uint32_t(immediate), C.uint64_t(remote.Address), C.uint32_t(remote.Key)))
}

// Send posts a message, with a number that arrives in the peer's completion.
func (q *QueuePair) Send(id uint64, from Local, immediate uint32) error {
	return q.post(id, C.IBV_WR_SEND_WITH_IMM, from, immediate, Remote{})
}

// Read posts an RDMA read.
func (q *QueuePair) Read(id uint64, to Local, from Remote) error {
	return q.post(id, C.IBV_WR_RDMA_READ, to, 0, from)
}

// Write posts an RDMA write.
func (q *QueuePair) Write(id uint64, from Local, to Remote) error {
	return q.post(id, C.IBV_WR_RDMA_WRITE, from, 0, to)
}

// Receive posts room for a message.
func (q *QueuePair) Receive(id uint64, to Local) error {
	return status("ibv_post_recv", C.post_recv(q.qp, C.uint64_t(id), to.element()))
}

// Close destroys the connection. No request of either end touches this one's memory afterwards, and nothing
// more may be posted. Its completions so far may stay in their queue, or vanish.
func (q *QueuePair) Close() error {
	qp := q.qp
	q.qp = nil
	if qp == nil {
		return nil
	}
	return status("ibv_destroy_qp", C.ibv_destroy_qp(qp))
}
