package credential

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSettingsAreToldFromCredentials(t *testing.T) {
	for want, pairs := range map[bool]string{
		false: `JIRA_PROJECT_KEY=PLATFORM TOKEN_LIMIT=10000000 AUTH_PROVIDER=keycloak SORT_KEY=created_at X-Project-Key=PLATFORM2
			CACHE_KEY_PREFIX=myapp:v2: CACHE_KEY=user-profile-v2 SONAR_PROJECT_KEY=com.example:billing-service S3_KEY=reports/2026/q1.csv
			MAX_TOKENS=4096 MAX_TOKEN=100000000 TOKEN_FILE=/run/t AUTH=oauth2 MCP_AUTH=service_account REQUIRE_PASSWORD=always USE_AUTH=true
			GOOGLE_APPLICATION_CREDENTIALS=/home/ada/proj-4f9a1c2e7b.json SSH_KEY=~/.ssh/id_ed25519 PWD=/home/ada KEY_COLUMN=customerAccountId
			TOKEN_ENDPOINT=https://a.example/4f9a1c2e7b4f9a1c2e7b/token AUTH_SERVER=https://login.example PASSWORD_MIN_LENGTH=12
			KMS_KEY_ID=4f9a1c2e-7b4f-9a1c-2e7b-4f9a1c2e7b4f PUBLIC_KEY=Zk3x9Qw2Lm8Np4Rt7Vb1 TENANT_KEY=northwind TOKEN_BUDGET=250000000
			AUTH_REALM=production-eu1 MONKEY=Zk3x9Qw2 AUTHOR=Zk3x9Qw2 PATH=/bin X-Team=core API_KEY_HEADER=X-Api-Key SECRET_NAME=prod/db
			REDIS_KEY=session:user:profile DATE_KEY=2026-01-01 TOKEN_ENCODING=cl100k_base AUTH_MECHANISM=SCRAM-SHA-256
			JIRA_PROJECT_KEY=WEB3CORE JIRA_PROJECT_KEY=CUSTOMERSUCCESSOPS JIRA_PROJECT_KEY=PRJMGMT EPIC_KEY=PLAT-1234 JIRA_KEY=PROJ-123
			JIRA_KEY=PRJMGMT-1234 JIRA_KEY=WEB3CORE JIRA_KEY=CUSTOMERSUCCESSOPS SONAR_PROJECT_KEY=acme_i18next WIDGET_KEY=acme.i18next
			CONFLUENCE_SPACE_KEY=~5b10ac8d82e05b22cc7d4ef5 OBJECT_KEY=uploads/4f9a1c2e7b4f9a1c PARTITION_KEY=USER#4f9a1c2e7b PARTITIONKEY=tenant42
			ID_KEY=4f9a1c2e-7b4f-9a1c-2e7b-4f9a1c2e7b4f TRANSLATION_KEY=login.form.password THUMBNAIL_KEY=img/4f9a1c2e7b4f9a1c.png
			REDIS_KEY=a:b:c REDIS_KEY=user:{id}:profile:2 SSH_KEY=id_ed25519 SSH_KEY=keys/deploy_rsa GPG_KEY=ada.l+git@example.com
			TOKEN_ENCODER=cl100k_base TOKEN_CONTRACT=0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48 SWAP_TOKEN=0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48
			AUTH_SERVER=dev-x7k2m9q4w1z8p3ab.us.auth0.example AUTH_GATEWAY=x7k2m9q4w1z8p3ab.corp.example:8443 AZURE_KEY_VAULT=kv-x7k2m9q4w1z8
			--project-key=B2BSHOP PASSWORD_MIN_LEN=12 DB_PASSWORD_ROTATE_DAYS=90 PASSWORD_STRENGTH=high DEFAULT_TOKEN=USDC DEFAULT_TOKEN=wstETH
			REWARD_TOKEN=DAI API_KEY_USER=ada DB_PASSWORD_USER=app_user2 AUTH_TENANT=4f9a1c2e-7b4f-9a1c-2e7b-4f9a1c2e7b4f RANDOM_SEED=42
			GPG_SIGNING_KEY=ada@example.com SSH_PRIVATE_KEY=keys/deploy_rsa
			HOTKEY=ctrl+k PROXY_BYPASS=localhost GIT_ASKPASS=helper OLDPWD=/app PWD=/app CLIENT_SECRET=/run/secrets/client`,
		true: `STRIPE_KEY=sk_live_abcdefgh X-Auth=letmein PGPASSWORD=postgres MYSQL_PWD=1234 GITHUB_TOKEN=word apiKey=word Cookie=a=b
			WEATHER_KEY=4f9a1c2e7b4f9a1c FOO_KEY=hunter2 FOO_KEY=correct-horse-battery FOO_KEY=abc123-def456 FOO_KEY=my-secret ENCRYPTION_KEY=correct-horse NEO4J_AUTH=neo4j/letmein
			COSMOS_PRIMARY_KEY=Zk3x9Qw2Lm8Np4Rt7Vb1== API_KEY_2=word TOKEN_GITHUB=Zk3x9Qw2Lm8N SECRET_KEY_BASE=4f9a1c2e7b4f9a1c
			AWS_SECRET_ACCESS_KEY=/Zk3x9Qw2/Lm8Np4Rt7Vb1 VAULT_SECRET_ID=4f9a1c2e-7b4f DB_PASSWORD=/letmein OPENAI_KEY=abcdefghijklmnopqrst
			DB_PASSWORD_READONLY=postgres NOTION_TOKEN_V2=word AUTH_TOKEN_WORK=secret-value
			SLACK_TOKEN_USER=Zk3x9Qw2Lm8N API_KEY_USER=4f9a1c2e7b4f9a1c DB_PASSWORD_USER=Zk3x9Qw2Lm8N OPENAI_KEY_BACKEND=Zk3x9Qw2Lm8N
			DB_PASSWORD_USER=Summer2024! OPENAIKEY=Zk3x9Qw2Lm8N BRAVEKEY=Zk3x9Qw2Lm8N LICENSEKEY=ABCD-1234 REDISPASS=word ADMINPASS=word
			MYSQLPWD=word DBPWD=word ROOTPW=word MYAPIKEY=word SSHPASS=word MNEMONIC=word SEED_PHRASE=word TOTP_SEED=JBSWY3DPEHPK3PXP
			DB_PASS=/summer2024 MYSQL_PWD=/summer2024 API_TOKEN=/summer2024 REDIS_AUTH=my_long_pass_2024 FOO_KEY=ABCD1234EFGH5678
			FAL_KEY=4f9a1c2e-7b4f-9a1c-2e7b-4f9a1c2e7b4f:9a1c2e7b PASSWORD_ADMIN=word MAILGUN_KEY=key-4f9a1c2e7b4f9a1c
			SLACK_WEBHOOK_URL=https://a.example/T1/Zk3x9Qw2Lm8Np4Rt7Vb1`,
	} {
		for pair := range strings.FieldsSeq(pairs) {
			if name, value, _ := strings.Cut(pair, "="); Is(name, value) != want {
				t.Errorf("%s is a credential: got %v", pair, !want)
			}
		}
	}
}

func TestHowPlainASecretIs(t *testing.T) {
	for secrets, want := range map[string][2]bool{
		"postgres changeme Password PostgreSQL contraseña 12345678 x9$Kq lightstream catchphrase Knightsbridge": {true, true},
		"acme_prod postgres123 secret-token-1 12345678901234567890 12345e678 correct-horse-staple":              {false, true},
		"neo4j_db my_company_database neo4j_i18n pgsql_mgmt_k8s getUserAccountById customersuccessops b2bshop2": {false, true},
		"abcdefghijklmnop xkqjzpwvbnmt xkaqjzupwvob aBcDeFgHiJ Zk3x9Qw2 4f9a1c2e p@ssword ghp_abcdefghijkl":     {false, false},
	} {
		for secret := range strings.FieldsSeq(secrets) {
			if got := [2]bool{IsPlain(secret), MayBeName(secret)}; got != want {
				t.Errorf("%s: plain and like a name: got %v", secret, got)
			}
		}
	}
}

func TestCredentialsInArguments(t *testing.T) {
	for args, want := range map[string]string{
		"--api-key|one two|--port|80|--token=a=b":                                                     "one two|a=b",
		"-e|DB_PASSWORD=one two;x|--env=TOKEN=three|-e|SORT_KEY=id":                                   "one two;x|three",
		"--header|Authorization: Bearer one|-H|x-api-key:two":                                         "one|two",
		"-H|Authorization: Basic YWRhOm9uZQ==":                                                        "YWRhOm9uZQ==|one",
		"-e|AUTH_HEADER=Bearer one|--forward|Bearer two":                                              "one|two",
		"-p|hunter2|-p|8080|-p|80:80|-p|@scope/server|-k|name":                                        "hunter2?",
		"-H|Cookie: theme=dark; sid=Zk3x9Qw2":                                                         "theme=dark; sid=Zk3x9Qw2|Zk3x9Qw2",
		"-u|ada:one|--auth|bob:two|-Ddb.password=three":                                               "one|bob:two|two|three",
		`--config|{"apiKey":"o\"ne","db":{"pass":1234},"sortKey":1}`:                                  `o\"ne|o"ne|1234`,
		`{"headers":"{\"Authorization\":\"Bearer one\"}"}`:                                            "one",
		`-c|TOKEN=one exec run --password 'two 2' -H "X-Auth: t"`:                                     "one|two 2|t",
		"postgresql://app:p%40ss@db/x?sslmode=require&o=a@b":                                          "p%40ss|p@ss",
		"redis://:on@e@h1|mongodb://a:t/w?o@h1,h2/db":                                                 "on@e|t/w?o",
		"https://x-access-token:one@a.example/r.git":                                                  "one",
		"https://4f9a1c2e7b4f@a.example/1|amqp://a@b:one@h":                                           "4f9a1c2e7b4f|one",
		"https://a.example/?team=a&api_key=o%2Bne&sig=Zk3x9Qw2#top":                                   "o%2Bne|o+ne|Zk3x9Qw2",
		`host=db password='o\'ne 1' user=app|password = two user=a`:                                   `o\'ne 1|o'ne 1|two`,
		"Driver={SQL 18};Uid=a;Pwd={o;n}}e};|Password=t wo;User=a":                                    "o;n}}e|o;n}e|t wo",
		"AccountName=a;AccountKey=Zk3x+9Q/w2==;EndpointSuffix=x":                                      "Zk3x+9Q/w2==",
		"jdbc:sqlserver://h:1433;user=a;password=one;encrypt=true":                                    "one",
		"jdbc:mysql://h/d?user=a&password=one&x=1":                                                    "one",
		"jdbc:oracle:thin:scott/one@//h:1521/x":                                                       "one",
		"app:o@n/e@tcp(db:3306)/x|--dsn=app:two@/x":                                                   "o@n/e|two",
		"cache:6379,password=one,ssl=true":                                                            "one",
		"mssql:///?odbc_connect=UID%3Da%3BPWD%3Done%3B":                                               "one",
		"ghp_abcdefghijkl|eyJhbGciOiJub25lIn0.e30.c2ln":                                               "ghp_abcdefghijkl|eyJhbGciOiJub25lIn0.e30.c2ln",
		"Zk3x9Qw2Lm8Np4Rt7Vb1|https://a.example/Lm8Np4Rt7Vb1Zk3x9Qw2":                                 "Zk3x9Qw2Lm8Np4Rt7Vb1?|Lm8Np4Rt7Vb1Zk3x9Qw2?",
		"mysql|-uroot|-pone|-P|3306|-p|shop":                                                          "one",
		"/usr/bin/redis-cli|-p|6379|-a|one":                                                           "one",
		"sqlcmd|-U|sa|-P|one|sshpass|-p|two|ssh|-p|2222":                                              "one|two",
		"run|-pZk3x9Qw2|-a|Lm8Np4Rt|-P|Summer2024":                                                    "Zk3x9Qw2?|Lm8Np4Rt?|Summer2024?",
		"--proxy-user|u:one|--proxy-user=u:two|-uu:3":                                                 "one|two|3",
		`-c|mysql -p'o ne' db; redis-cli -a two && curl -U "u:three"`:                                 "o ne|two|three",
		"scott/one@db:1521/orcl|--dsn=scott/two@orcl|sqlplus|a/3@x":                                   "one|two|3",
		`"{\"apiKey\":\"one\"}"|{\"db\":{\"password\":\"two\"}}`:                                      "one|two",
		`{"a":"{\"b\":\"{\\\"token\\\":\\\"one\\\"}\",\"u\":\"x://u:two@h\",\"e\":\"TOKEN=three\"}"}`: "two|three|one",

		"-a|arm64|-a|x86_64|-P|us-east-1|-P|staging2|-p|my-app-2|-port|-profile2|-p8080|-Pproduction":    "",
		"--driver|mongo|-p|27017|--name|mysql|-p3306:3306|-P|nginx|-a|stdout|-p|*_test|-a|/srv/Data2024": "",
		"actions/checkout@v4|owner/repo@feature/x|org/img@sha256:12ab|-c|mysql -p; ls -print":            "",
		"-y|@scope/server@1.2.3|--no-auth|run|--auth|none|--token-file|/run/t|--password|-v":             "",
		"--project-key|PLATFORM|--sort-key=created_at|--folder-id|Zk3x9Qw2Lm8Np4Rt7Vb1|--user|10:10":     "",
		"-e|GITHUB_TOKEN|vault-token:latest|img:1@sha256:12ab|op://Work/Acme/token|secret_manager":       "",
		"https://h:8080/a?mail=a@b.example|ssh://git@h/r|postgres://app@db/x|https://auth.h:8443/x":      "",
	} {
		var got []string
		for _, m := range slices.Concat(Finder{}.Args(strings.Split(args, "|"))...) {
			got = append(got, m.Secret+map[bool]string{true: "?"}[m.Guessed])
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %q, want %s", args, got, want)
		}
	}
}

func TestGeneratedKeysAreFound(t *testing.T) {
	const letters, tries, mostMissed = "abcdefghijklmnopqrstuvwxyz", 2000, 10
	random, capitals := rand.New(rand.NewPCG(1, 2)), strings.ToUpper(letters)
	for alphabet, length := range map[string]int{
		digits + "abcdef": 16, letters: 32, letters + digits: 24, capitals + "234567": 24, letters + capitals + digits: 16, letters + capitals + digits + "-_": 24,
	} {
		missed := 0
		for range tries {
			key := make([]byte, length)
			for i := range key {
				key[i] = alphabet[random.IntN(len(alphabet))]
			}
			if !Is("ACME_KEY", string(key)) || !Is("API_KEY_USER", string(key)) {
				missed++
			}
		}
		if t.Log(alphabet, missed); missed > mostMissed {
			t.Errorf("%d of %d keys of %s are missed", missed, tries, alphabet)
		}
	}
}

// FuzzFinder checks that a match lies within its argument, which masking relies on.
func FuzzFinder(f *testing.F) {
	f.Add("--token", `a://b:c%40@d?key="e\"&pwd={f}};`)
	f.Add("-H", "Authorization: Bearer ")
	f.Fuzz(func(t *testing.T, flag, arg string) {
		for _, m := range (Finder{}).Args([]string{flag, arg})[1] {
			if m.Start < 0 || m.Start >= m.End || m.End > len(arg) || m.Secret == "" {
				t.Errorf("%+v in %q", m, arg)
			}
		}
	})
}
