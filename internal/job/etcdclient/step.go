package etcdclient

import (
	"context"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// StepTimeout bounds a Step.
const StepTimeout = 30 * time.Second

// Step makes one call to an etcd that has been seen to answer, riding out a short outage.
func Step(ctx context.Context, client *clientv3.Client, call func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, StepTimeout)
	defer cancel()
	err := Retry(bounded, call)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return Unanswered(client)
	}
	return err
}

// Unanswered is the error of a Step that has run out of time.
func Unanswered(client *clientv3.Client) error {
	return fmt.Errorf("etcd at %s has not answered for %v", strings.Join(client.Endpoints(), ","), StepTimeout)
}
