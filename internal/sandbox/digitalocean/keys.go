package digitalocean

import (
	"slices"
	"strconv"

	"github.com/digitalocean/godo"
	"golang.org/x/crypto/ssh"

	"github.com/kubetest2kops/kubetest2-kops/internal/sandbox/emulated"
)

func (s *Server) routeKeys() {
	keyOf := func(r request) *godo.Key {
		return find(s.keys, func(k *godo.Key) bool {
			return k.Fingerprint == r.PathValue("id") || strconv.Itoa(k.ID) == r.PathValue("id")
		})
	}
	s.handle("GET /v2/account/keys", "keys.list", func(r request) (any, *emulated.Refusal) { return paged(r, "ssh_keys", s.keys) })
	s.handle("GET /v2/account/keys/{id}", "keys.get", func(r request) (any, *emulated.Refusal) {
		if key := keyOf(r); key != nil {
			return named("ssh_key", key)
		}
		return nil, notFound
	})
	s.handle("POST /v2/account/keys", "keys.create", decoded(func(_ request, wanted godo.KeyCreateRequest) (any, *emulated.Refusal) {
		parsed, _, _, _, err := ssh.ParseAuthorizedKey([]byte(wanted.PublicKey))
		if err != nil {
			return nil, unprocessable("Key invalid: %v", err)
		}
		key := &godo.Key{ID: s.nextID(), Name: wanted.Name, PublicKey: wanted.PublicKey, Fingerprint: ssh.FingerprintLegacyMD5(parsed)}
		if slices.ContainsFunc(s.keys, func(other *godo.Key) bool { return other.Fingerprint == key.Fingerprint }) {
			return nil, unprocessable("SSH Key is already in use on your account")
		}
		s.keys = append(s.keys, key)
		return named("ssh_key", key)
	}))
	s.handle("DELETE /v2/account/keys/{id}", "keys.delete", func(r request) (any, *emulated.Refusal) { return remove(&s.keys, keyOf(r)) })
}
