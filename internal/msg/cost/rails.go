package cost

import "time"

// SharedMemory returns what shared memory costs on a current server.
func SharedMemory() Rail {
	return Rail{
		Latency: 300 * time.Nanosecond,
		Streams: true,
		Copy:    Path{Bandwidth: 17e9},
		Direct:  Path{Overhead: 1500 * time.Nanosecond, Bandwidth: 16e9},
		Mapped:  Path{Overhead: 100 * time.Nanosecond, Bandwidth: 40e9},
	}
}

// Verbs returns what a rail of 100 Gbit/s is assumed to cost, until a Meter corrects it.
func Verbs() Rail {
	// Ordinary memory is registered at both ends for each message. An allocation needs only a window.
	const registration, window = 25 * time.Microsecond, 10 * time.Microsecond
	return Rail{
		Latency: 2 * time.Microsecond,
		Copy:    Path{Bandwidth: 5e9},
		Direct:  Path{Overhead: 2 * registration, Bandwidth: 8e9},
		Mapped:  Path{Overhead: window, Bandwidth: 12e9},
	}
}

// TCP returns what a fast TCP rail costs. Its bandwidth is measured once it carries large messages.
func TCP() Rail {
	return Rail{Latency: 10 * time.Microsecond, Distant: true, Copy: Path{Bandwidth: 5e9}}
}
