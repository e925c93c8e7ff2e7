package plan

import (
	"cmp"
	"fmt"
)

// A KeyPair is the paths of an SSH key. Either may be empty.
type KeyPair struct {
	Private, Public string
	// Warnings name the variables that were ignored because their files are missing.
	Warnings []string
}

// ChooseKeys returns the keys of the first source that names one: the flags, or a pair of variables. It never mixes two
// sources. It ignores a variable whose file is missing, because Prow's presets set some that a job does not mount.
func (p *Plan) ChooseKeys(isMissing func(path string) bool) KeyPair {
	env := p.Environ
	keys := KeyPair{Private: env.Path(p.SSHPrivateKey), Public: env.Path(cmp.Or(p.Create.Value("ssh-public-key"), p.SSHPublicKey))}
	existing := func(variable string) (path string, ok bool) {
		path = env.Path(env.Get(variable))
		if path != "" && isMissing(path) {
			keys.Warnings = append(keys.Warnings, fmt.Sprintf("going on without %s: there is no file %s", variable, path))
			return "", false
		}
		return path, true
	}
	prefix := p.Traits.KeyPrefix
	for _, source := range [][2]string{{"KUBE_SSH_KEY_PATH", "KUBE_SSH_PUBLIC_KEY_PATH"}, {prefix + "_SSH_PRIVATE_KEY_FILE", prefix + "_SSH_PUBLIC_KEY_FILE"}} {
		if keys.Private+keys.Public != "" {
			break
		}
		// With a public key alone, the dump could not fetch the machines' logs.
		if private, ok := existing(source[0]); ok {
			keys.Private = private
			keys.Public, _ = existing(source[1])
		}
	}
	return keys
}
