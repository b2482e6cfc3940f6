package main

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os/signal"
	"path/filepath"
	"syscall"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

// serveEtcdCommand makes this program an etcd server, so that etcd has a process of its own as our daemon does.
const serveEtcdCommand = "serve-etcd"

func etcdSocket(dir, name string) url.URL {
	return url.URL{Scheme: "unix", Path: filepath.Join(dir, name)}
}

// serveEtcd runs one member with etcd's defaults, but on Unix sockets only.
func serveEtcd(dataDir, socketDir string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	syscall.Umask(0) // The drivers have another account.
	clients, peers := []url.URL{etcdSocket(socketDir, "client")}, []url.URL{etcdSocket(socketDir, "peer")}
	cfg := embed.NewConfig()
	cfg.Dir, cfg.LogLevel = dataDir, "error"
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = clients, clients
	cfg.ListenPeerUrls, cfg.AdvertisePeerUrls = peers, peers
	cfg.InitialCluster = cfg.InitialClusterFromName(cfg.Name)
	etcd, err := embed.StartEtcd(cfg)
	if err != nil {
		return err
	}
	defer etcd.Close()
	select {
	case <-ctx.Done():
		return nil
	case err := <-etcd.Err():
		return err
	}
}

// etcdStore swaps with a transaction, each connection on a key of its own.
type etcdStore struct{ records []etcdRecord }

type etcdRecord struct {
	client   *clientv3.Client
	key      string
	revision int64 // of the key's last change; 0 while it does not exist
}

func connectEtcd(ctx context.Context, socketDir string, connections int) (*etcdStore, error) {
	s, endpoint := new(etcdStore), "unix://"+etcdSocket(socketDir, "client").Path
	for connection := range connections {
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}, Logger: zap.NewNop()})
		if err != nil {
			return nil, err
		}
		key := fmt.Sprintf("attempt/%d", connection)
		s.records = append(s.records, etcdRecord{client: client, key: key})
		// This waits until the server has elected itself.
		if _, err := client.Get(ctx, key); err != nil {
			return nil, fmt.Errorf("connect to etcd: %w", err)
		}
	}
	return s, nil
}

// read is linearizable, which is etcd's default.
func (s *etcdStore) read(ctx context.Context, connection int) error {
	record := s.records[connection]
	reply, err := record.client.Get(ctx, record.key)
	if err == nil && (len(reply.Kvs) != 1 || reply.Kvs[0].ModRevision != record.revision) {
		err = fmt.Errorf("%s is not at revision %d, which was written", record.key, record.revision)
	}
	return err
}

func (s *etcdStore) swap(ctx context.Context, connection int, payload []byte) error {
	record := &s.records[connection]
	reply, err := record.client.Txn(ctx).
		If(clientv3.Compare(clientv3.ModRevision(record.key), "=", record.revision)).
		Then(clientv3.OpPut(record.key, string(payload))).
		Commit()
	if err != nil {
		return err
	}
	if !reply.Succeeded {
		return fmt.Errorf("%s is no longer at revision %d", record.key, record.revision)
	}
	record.revision = reply.Header.Revision
	return nil
}

// drain leaves etcd's last 100 ms of backend writes uncounted, which favours etcd.
func (*etcdStore) drain(context.Context) error { return nil }

// verify relies on a key's version, which counts the puts since its creation.
func (s *etcdStore) verify(ctx context.Context, connection, swaps int) error {
	record := s.records[connection]
	reply, err := record.client.Get(ctx, record.key)
	switch {
	case err != nil:
		return err
	case len(reply.Kvs) != 1:
		return fmt.Errorf("%d puts were acknowledged, but %s does not exist", swaps, record.key)
	case reply.Kvs[0].Version != int64(swaps):
		return fmt.Errorf("%d puts were acknowledged, but %s has had %d", swaps, record.key, reply.Kvs[0].Version)
	case !bytes.Equal(reply.Kvs[0].Value, payload(connection, swaps-1)):
		return fmt.Errorf("%s does not hold the last value put", record.key)
	}
	return nil
}
