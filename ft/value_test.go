package ft_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/muster-ft/muster/ft"
)

// travels checks that a value that is sent to oneself comes back equal.
func travels[T any](t *testing.T, c *ft.Comm, v T) {
	t.Helper()
	if err := ft.SendValue(t.Context(), c, v, 0, 4); err != nil {
		t.Fatal(err)
	}
	got, status, err := ft.RecvValue[T](t.Context(), c, ft.AnySource, ft.AnyTag)
	if err != nil || status.Tag != 4 || !reflect.DeepEqual(got, v) {
		t.Errorf("sent %#v and got %#v, %+v, %v", v, got, status, err)
	}
}

type tree struct {
	Children []*tree
	Extra    any
	parent   *tree
}

func TestValuesTravel(t *testing.T) {
	c, leaf := alone(t).World(), &tree{}
	travels(t, c, 0)
	travels(t, c, "text")
	travels(t, c, struct{}{})
	travels(t, c, []string(nil))
	travels(t, c, map[string][]float64{"a": {1.5}})
	travels(t, c, time.Unix(5, 0).UTC())
	travels(t, c, (*tree)(nil))
	travels(t, c, &tree{Children: []*tree{leaf, leaf}, Extra: 3})
	travels[any](t, c, nil)
	travels[any](t, c, "boxed")

	// A cycle that gob does not follow does no harm.
	leaf.parent = leaf
	if err := ft.SendValue(t.Context(), c, leaf, ft.ProcNull, 0); err != nil {
		t.Error(err)
	}
	if got, status, err := ft.RecvValue[int](t.Context(), c, ft.ProcNull, 0); got != 0 || status.Source != ft.ProcNull || err != nil {
		t.Errorf("from ProcNull came %v, %+v, %v", got, status, err)
	}
}

func TestValuesThatCannotTravel(t *testing.T) {
	c, ctx := alone(t).World(), t.Context()
	ring, table, list := &tree{}, map[string]any{}, []any{nil}
	ring.Children, table["self"], list[0] = []*tree{{Extra: ring}}, table, list
	wantInvalid(t, ft.SendValue(ctx, c, ring, 0, 0), "refers to itself")
	wantInvalid(t, ft.SendValue(ctx, c, table, 0, 0), "refers to itself")
	wantInvalid(t, ft.SendValue(ctx, c, list, 0, 0), "refers to itself")
	wantInvalid(t, ft.SendValue(ctx, c, make(chan int), 0, 0), "encoding a chan int")
	wantInvalid(t, ft.SendValue(ctx, c, []*tree{nil}, 0, 0), "encoding a []*ft_test.tree")

	err := errors.Join(ft.SendValue(ctx, c, "text", 0, 0), ft.SendValue[*int](ctx, c, nil, 0, 0), c.Send(ctx, ft.Value(new(int)), 0, 0))
	if err != nil {
		t.Fatal(err)
	}
	for _, words := range []string{"from rank 0 is not a int", "it is nil", "did not come from SendValue"} {
		wantInvalid(t, thirdOf(ft.RecvValue[int](ctx, c, 0, 0)), words)
	}
}
