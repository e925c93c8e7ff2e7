package redact

import "bytes"

// tokenPrefixes start the tokens of well-known services. body is what may follow.
var tokenPrefixes = []struct {
	body     class
	prefixes []string
}{
	// GitHub, DigitalOcean, npm, Hugging Face and Stripe.
	{alphanumeric, []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "dop_v1_", "doo_v1_", "dor_v1_", "npm_", "hf_", "sk_live_", "rk_live_"}},
	// GitHub, GitLab, Google, Slack, Docker Hub, PyPI, Vault and age.
	{nameChar, []string{
		"github_pat_", "glpat-", "AIza", "ya29.", "GOCSPX-", "xoxa-", "xoxb-", "xoxe-", "xoxe.", "xoxo-", "xoxp-", "xoxr-", "xoxs-", "xapp-",
		"dckr_pat_", "dckr_oat_", "pypi-AgE", "hvs.", "hvb.", "AGE-SECRET-KEY-",
	}},
}

// tokenStems are the ends of the prefixes, which are rarer in ordinary text than starts such as "git".
func tokenStems() (stems []string) {
	for _, group := range tokenPrefixes {
		for _, prefix := range group.prefixes {
			stems = append(stems, prefix[len(prefix)-stemLength:])
		}
	}
	return stems
}

// findPrefixedToken is called where a prefix may end with the stem at start.
func findPrefixedToken(line []byte, start int) span {
	const shortestBody = 20
	body := start + stemLength
	for _, group := range tokenPrefixes {
		for _, prefix := range group.prefixes {
			begin := body - len(prefix)
			if begin < 0 || line[begin] != prefix[0] || !hasPrefix(line[begin:], prefix) {
				continue
			}
			inWord := is(at(line, begin-1), alphanumeric) && at(line, begin-2) != '\\'
			if inWord {
				continue
			}
			end := skip(line, body, group.body)
			if line[end-1] == '.' {
				end--
			}
			if end-body >= shortestBody {
				return span{begin, end}
			}
		}
	}
	return span{}
}

// webhooks are the starts of URLs whose path is the credential. Each holds "hook".
var webhooks = []string{
	"hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/",
	"discord.com/api/webhooks/", "discordapp.com/api/webhooks/", ".webhook.office.com/",
}

func findWebhook(line []byte, start int) span {
	if !hasPrefix(line[start:], "hook") {
		return span{}
	}
	for _, webhook := range webhooks {
		begin := start - bytes.Index([]byte(webhook), []byte("hook"))
		if begin >= 0 && hasPrefix(line[begin:], webhook) {
			return span{begin + len(webhook), skip(line, begin+len(webhook), nameChar|pathSign)}
		}
	}
	return span{}
}

// findCookies finds the value of a Cookie or Set-Cookie header, or of --cookie.
func findCookies(line []byte, start int) span {
	i := skipField(line, start, "cookie")
	if hasPrefix(line[start:], "cookie ") && hasSuffixFold(line[:start], "--") {
		i = start + len("cookie ")
	}
	if i == 0 {
		return span{}
	}
	if at(line, i) == '[' {
		i++
	}
	name, _ := skipQuote(line, i)
	equals := skip(line, name, nameChar)
	if equals == name || at(line, equals) != '=' {
		return span{}
	}
	value, quoted := quotedValue(line, i)
	if quoted {
		return value
	}
	end := wordEnd(line, name)
	for at(line, end) == ';' {
		end = wordEnd(line, skip(line, end+1, blank))
	}
	return span{name, skipBack(line, end, blank)}
}
