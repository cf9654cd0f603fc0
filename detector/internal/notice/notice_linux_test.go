package notice

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/muster-ft/muster/internal/host/alloc"
)

const posterArgument = "post"

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == posterArgument {
		postAndObey()
	}
	goleak.VerifyTestMain(m)
}

// postAndObey prints its address, and repeats each order once it has carried it out.
func postAndObey() {
	address, withdraw := Post()
	fmt.Println("at", address)
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); fmt.Println("did", orders.Text()) {
		switch orders.Text() {
		case "withdraw":
			withdraw()
		case "exec":
			_ = syscall.Exec("/bin/sleep", []string{"sleep", "60"}, nil)
		case "misexec":
			_ = syscall.Exec("/", nil, nil)
		case "fork":
			_ = exec.Command("/bin/true").Run()
		case "exit":
			syscall.Exit(0)
		}
	}
	syscall.Exit(0)
}

type poster struct {
	*os.Process
	address string
	orders  io.Writer
	replies *bufio.Scanner
}

func startPoster(t *testing.T) *poster {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	cmd := exec.CommandContext(ctx, os.Args[0], posterArgument)
	orders, _ := cmd.StdinPipe() // an error would show at Start
	replies, _ := cmd.StdoutPipe()
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait()
	})
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p := &poster{Process: cmd.Process, orders: orders, replies: bufio.NewScanner(replies)}
	p.replies.Scan()
	if _, err := fmt.Sscanf(p.replies.Text(), "at %s", &p.address); err != nil {
		if p.replies.Text() == "at " && !hasRobustFutexes() {
			t.Skip("the kernel, or its emulator, has no robust futexes")
		}
		t.Fatalf("the poster said %q", p.replies.Text())
	}
	return p
}

func hasRobustFutexes() bool {
	_, _, errno := syscall.RawSyscall(syscall.SYS_GET_ROBUST_LIST, 0, 0, 0)
	return errno != syscall.ENOSYS
}

func (p *poster) order(word string) { fmt.Fprintln(p.orders, word) }

// watch returns once the page is mapped, with a function that waits for the outcome.
func (p *poster) watch(ctx context.Context, t *testing.T) (died func() bool) {
	page, outcome := alloc.MapPublished(p.Pid, p.address), make(chan bool, 1)
	if page == nil {
		t.Fatalf("there is no notice at %s", p.address)
	}
	go func() { outcome <- await(ctx, page) }()
	return func() bool {
		select {
		case died := <-outcome:
			return died
		case <-time.After(30 * time.Second):
			t.Fatal("the wait does not end")
			return false
		}
	}
}

func TestEveryWatcherHearsOfADeath(t *testing.T) {
	for name, end := range map[string]func(*poster){
		"kill": func(p *poster) { _ = p.Kill() },
		"exit": func(p *poster) { p.order("exit") },
		"exec": func(p *poster) { p.order("exec") },
	} {
		t.Run(name, func(t *testing.T) {
			p := startPoster(t)
			watchers := []func() bool{p.watch(t.Context(), t), p.watch(t.Context(), t), p.watch(t.Context(), t)}
			end(p)
			for i, died := range watchers {
				if !died() {
					t.Errorf("watcher %d saw no death", i)
				}
			}
		})
	}
}

func TestALiveProcessGivesNoNotice(t *testing.T) {
	p := startPoster(t)
	ctx, cancel := context.WithCancel(t.Context())
	died := p.watch(ctx, t)
	_ = p.Signal(syscall.SIGSTOP)
	_ = p.Signal(syscall.SIGCONT)
	for _, word := range []string{"fork", "misexec"} {
		if p.order(word); !p.replies.Scan() {
			t.Fatalf("the poster did not survive %s", word)
		}
	}
	if cancel(); died() {
		t.Error("it was reported dead")
	}
}

func TestAWithdrawnNoticeIsNeverGiven(t *testing.T) {
	p := startPoster(t)
	page := alloc.MapPublished(p.Pid, p.address)
	died := p.watch(t.Context(), t)
	p.order("withdraw")
	p.order("exit")
	for p.replies.Scan() { // until its files have closed
	}
	if died() || await(t.Context(), page) {
		t.Error("an exit after the withdrawal was reported")
	}
}

func TestAWrongAddressProvesNothing(t *testing.T) {
	p := startPoster(t)
	for _, address := range []string{"", "x", "0:0", "-1:1", p.address + "0"} {
		if died, reached := Await(t.Context(), p.Pid, address); died || reached {
			t.Errorf("%q gave a notice", address)
		}
	}
}
