package script

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/kubetest2kops/kubetest2-kops/internal/poll"
)

// drainTime lets the wrapper read the end of a call's output, so that it does not take that for the script's.
const drainTime = 30 * time.Millisecond

// A Server is the wrapper's end of the socket.
type Server struct {
	listener net.Listener
	greet    func(Call) Reply
	left     func()
	// turn is held while a call joins, and while BetweenCalls works.
	turn sync.Mutex

	mu      sync.Mutex
	calls   []Call
	running map[int]bool
}

// Listen accepts calls until Close. greet is told of each, and gives its reply. left is called as each ends.
func Listen(ctx context.Context, socket string, greet func(Call) Reply, left func()) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, fmt.Errorf("listening for the script's calls: %w", err)
	}
	s := &Server{listener: listener, greet: greet, left: left, running: map[int]bool{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn)
		}
	}()
	return s, nil
}

// Close accepts no more calls.
func (s *Server) Close() { s.listener.Close() }

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	var call Call
	decoder := json.NewDecoder(conn)
	if decoder.Decode(&call) != nil || call.PID <= 0 {
		return
	}
	s.turn.Lock()
	s.mu.Lock()
	index := len(s.calls)
	s.calls = append(s.calls, call)
	s.running[call.PID] = true
	s.mu.Unlock()
	s.turn.Unlock()

	if json.NewEncoder(conn).Encode(s.greet(call)) == nil {
		_ = decoder.Decode(&call.Conclusion) // It returns when the call leaves, or is killed.
	}
	s.left()
	time.Sleep(drainTime)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[index] = call
	delete(s.running, call.PID)
}

// Calls returns all calls so far, the earliest first.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// IsIdle reports whether no call is running.
func (s *Server) IsIdle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.running) == 0
}

// BetweenCalls runs work unless a call is running. No call begins before work has returned.
func (s *Server) BetweenCalls(work func()) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.IsIdle() {
		work()
	}
}

// Signal sends a signal to each running call, which a script may have put in a process group of its own.
func (s *Server) Signal(signal syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for pid := range s.running {
		_ = syscall.Kill(pid, signal) // It has just ended.
	}
}

// AwaitIdle returns once no call has been running for quiet, or with the cause of ctx.
func (s *Server) AwaitIdle(ctx context.Context, quiet time.Duration) error {
	for since := time.Now(); ; {
		if !s.IsIdle() {
			since = time.Now()
		} else if time.Since(since) >= quiet {
			return nil
		}
		if err := poll.Sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}
