"""What each provider issues, stated apart from the patterns that find it."""

from bench.credential_samples.dice import Dice, Sample

_ISSUED = {
    "aws_access_key": "aws_access_key_id AKIA<t16> ASIA<t16> A3T<t17>",
    "github_token": """
        github_token ghp_<a36> ghs_<a40>
        github_installation_token ghs_<d7>_<a36>.<a200>.<a86>
        github_fine_grained_token github_pat_<a22>_<a59>
    """,
    "firewall_secret": """
        firewall_operator_token mcpfw_op_<h64>
        firewall_caller_key mcpfw_key_<h64>
    """,
    "cloud_credential": """
        aws_bedrock_key ABSK<b127>=
        aws_bedrock_session_key bedrock-api-key-<b400>
        aws_appsync_key da2-<l26>
        amazon_mws_token amzn.mws.<uuid>
        amazon_login_token Atzr|<u320>
        google_api_key AIzaSy<u33>
        google_client_secret GOCSPX-<u28>
        google_access_token ya29.a0<u160>
        google_refresh_token 1//0<u99>
        azure_storage_key AccountName=logs;AccountKey=«<b86>==»;EndpointSuffix=example.net
        azure_shared_access_key SharedAccessKeyName=send;SharedAccessKey=«<b43>=»
        azure_client_secret <a3>8Q~<u33><a1>
        alibaba_access_key LTAI5t<a18>
        tencent_secret_id AKID<a32>
        yandex_api_key AQVN<u36>
        digitalocean_token dop_v1_<h64> dor_v1_<h64>
        heroku_token HRKU-<uuid> HRKU-AA<u58>
        scalingo_token tk-us-<u48>
        fly_token fo1_<u43>
        fly_macaroon fm2_<b300>
        netlify_token nfp_<a36>
        render_key rnd_<a28>
        vercel_token vcp_<a56>
        vercel_blob_token vercel_blob_rw_<a16>_<a30>
        deno_deploy_token ddp_<a36>
        cloudflare_token cfut_<a48>
        cloudflare_origin_key v1.0-<h24>-<h146>
        akamai_token akab-<l16>-<l16>
        tailscale_key tskey-auth-<a12>CNTRL-<a33>
        openshift_token sha256~<u43>
        terraform_token <a14>.atlasv1.<a67>
        pulumi_token pul-<h40>
        infracost_key ico-<a32>
        vault_token hvs.<a24> hvs.CAESI<u90>
        vault_legacy_token s.<a24>
        doppler_token dp.pt.<a43> dp.said.<a43>
        doppler_service_token dp.st.prd.<a43>
        onepassword_service_token ops_eyJ<a600>
        onepassword_secret_key A3-<c6>-<c6>-<c5>-<c5>-<c5>-<c5>
    """,
    "code_host_credential": """
        gitlab_personal_token glpat-<u20> glpat-<u32>.01.<l9>
        gitlab_deploy_token gldt-<u20>
        gitlab_runner_token glrt-t1_<u20> glrtr-<u20>
        gitlab_runner_registration GR1348941<u20>
        gitlab_trigger_token glptt-<h40>
        gitlab_job_token glcbt-64_<u20>
        gitlab_feed_token glft-<u20>
        gitlab_application_secret gloas-<h64>
        gitlab_agent_token glagent-<u50>
        gitlab_scim_token glsoat-<u20>
        gitlab_mail_token glimt-<l25>
        gitlab_session _gitlab_session=«<h32>»
        gitlab_workspace_token glwt-<u20>
        gitlab_feature_flag_token glffct-<u20>
        bitbucket_app_password ATBB<a24><H8>
        bitbucket_access_token ATCTT3xFfGN0<u171>=<H8>
        bitbucket_server_token BBDC-<b44>
        sourcegraph_token sgp_<h16>_<h40> sgp_<h40>
        circleci_token CCIPAT_<a22>_<h40>
        buildkite_token bkua_<h40>
        harness_token pat.<u22>.<h24>.<a20> sat.<a22>.<h24>.<a20>
        octopus_key API-<c26> API-<c32>
        sonarqube_token squ_<h40>
    """,
    "registry_credential": """
        npm_token npm_<a36>
        pypi_token pypi-AgEIcHlwaS5vcmc<u150>
        rubygems_key rubygems_<h48>
        nuget_key oy2<l43>
        docker_personal_token dckr_pat_<u27>
        docker_organization_token dckr_oat_<u32>
        artifactory_key AKCp<a69>
        artifactory_reference_token cmVmdGtuOjAx<a52>
        clojars_token CLOJARS_<h60>
    """,
    "ai_credential": """
        anthropic_key sk-ant-api03-<u93>AA
        openrouter_key sk-or-v1-<h64>
        huggingface_token hf_<z34>
        huggingface_organization_token api_org_<z34>
        groq_key gsk_<a52>
        xai_key xai-<a80>
        perplexity_key pplx-<a48>
        replicate_token r8_<a37>
        cerebras_key csk-<l48>
        nvidia_key nvapi-<u64>
        together_key tgp_v1_<u43>
        anyscale_key esecret_<l26>
        langsmith_key lsv2_pt_<h32>_<h10>
        llamacloud_key llx-<a48>
        pinecone_key pcsk_<a6>_<a63>
        jina_key jina_<h32><u28>
        tavily_key tvly-<a32> tvly-dev-<a32>
        runpod_key rpa_<c40><l6>
        e2b_key e2b_<h40>
    """,
    "payment_credential": """
        stripe_secret_key sk_live_<a24> sk_test_51<a97>
        stripe_restricted_key rk_live_51<a97>
        stripe_webhook_secret whsec_<a32>
        square_access_token sq0atp-<u22>
        square_oauth_token EAAA<u60> EQAA<u60>
        square_application_secret sq0csp-<u43>
        braintree_token access_token$production$<l16>$<h32>
        plaid_access_token access-production-<uuid>
        flutterwave_key FLWSECK-<h32>-X
        paddle_key pdl_live_apikey_<l26>_<a22>_<a3>
        mercadopago_token APP_USR-<d16>-<d6>-<h32>-<d9>
        xendit_key xnd_production_<a62>
        shopify_access_token shpat_<h32>
        shopify_shared_secret shpss_<h32>
    """,
    "messaging_credential": """
        slack_bot_token xoxb-<d12>-<d13>-<a24>
        slack_user_token xoxp-<d12>-<d12>-<d13>-<h32> xoxe-<d12>-<d12>-<h32>
        slack_workspace_token xoxa-2-<d12>-<d12>-<d12>-<h32> xoxr-2-<a32>
        slack_app_token xapp-1-A<c10>-<d13>-<h64>
        slack_refresh_token xoxe-1-<a146> xoxe.xoxp-1-<a164>
        slack_webhook https://hooks.slack.com/services/«T<c10>/B<c10>/<a24>»
        slack_workflow_hook https://hooks.slack.com/workflows/«T<c10>/A<c10>/<d18>/<a24>»
        slack_workflow_hook https://hooks.slack.com/triggers/«T<c8>/<d13>/<h32>»
        discord_webhook https://discord.com/api/webhooks/«<d19>/<u68>»
        teams_webhook https://corp.webhook.office.com/webhookb2/«<uuid>@<uuid>/IncomingWebhook/<h32>/<uuid>»
        feishu_webhook https://open.feishu.cn/open-apis/bot/v2/hook/«<uuid>»
        dingtalk_webhook https://oapi.dingtalk.com/robot/send?access_token=«<h64>»
        telegram_bot_token <d10>:AA<u33> https://api.telegram.org/bot«<d9>:AA<u33>»/getMe
        twilio_api_key SK<h32>
        sendgrid_key SG.<u22>.<u43>
        brevo_key xkeysib-<h64>-<a16>
        mailersend_token mlsn.<h64>
        facebook_access_token EAAG<a180>
        facebook_app_token <d15>|<a27>
    """,
    "database_credential": """
        planetscale_password pscale_pw_<a43>
        planetscale_token pscale_tkn_<u43>
        supabase_access_token sbp_<h40>
        supabase_secret_key sb_secret_<u22>_<u8>
        neon_key napi_<l64>
        neon_password npg_<a12>
        aiven_password AVNS_<u19>
        databricks_token dapi<h32> dapi<h32>-2
        astra_token AstraCS:<z24>:<h64>
        cockroachdb_key CCDB1_<a22>_<a40>
        xata_key xau_<a33>
        clickhouse_key 4b1d<a38>
    """,
    "saas_credential": """
        atlassian_token ATATT3xFfGF0<u171>=<H8>
        notion_token ntn_<d11><a35>
        notion_legacy_token secret_<a43>
        linear_key lin_api_<a40> lin_oauth_<h64>
        figma_token figd_<u40>
        airtable_token pat<a14>.<h64>
        hubspot_token pat-na1-<uuid>
        postman_key PMAK-<h24>-<h34>
        contentful_token CFPAT-<u43>
        typeform_token tfp_<a44>_<a14>
        dropbox_token sl.<u138>
        mapbox_secret_token sk.eyJ1Ijoi<a56>.<u22>
        sentry_user_token sntryu_<h64> sntrya_<h64>
        sentry_organization_token sntrys_eyJpYXQiO<b130>=_<b43>
        grafana_service_token glsa_<a32>_<h8>
        grafana_cloud_token glc_eyJvIjoi<b110>==
        grafana_legacy_key eyJrIjoi<b83>=
        newrelic_user_key NRAK-<c27>
        newrelic_insights_key NRII-<u32>
        dynatrace_token dt0c01.<t24>.<t64>
        posthog_personal_key phx_<a47> phs_<a47>
        prefect_key pnu_<a36>
        apify_token apify_api_<a36>
        readme_key rdme_<l70>
        frameio_token fio-u-<u64>
        adobe_client_secret p8e-<a32>
        shippo_token shippo_live_<h40>
        easypost_key EZAK<a54>
        duffel_token duffel_live_<u43>
        adafruit_key aio_<a28>
        authress_key sc_<a22>.<a4>.acc_<l12>.<b64>
        settlemint_token sm_pat_<a16> sm_aat_<a16>
        maxmind_license_key <a6>_<a29>_mmk
    """,
    "private_key": "age_secret_key AGE-SECRET-KEY-1<k58>",
}


def providers(dice: Dice) -> list[Sample]:
    rows = [(signal, *line.split()) for signal, lines in _ISSUED.items() for line in lines.strip().splitlines()]
    return [dice.sample(name, signal, template) for signal, name, *templates in rows for template in templates]


def near_misses(dice: Dice) -> list[str]:
    """Each format cut short, and some that are too long, part of a word, or a placeholder."""
    cut_short = [sample.text[: sample.text.index(sample.secret) + 14] for sample in providers(dice)]
    others = [
        "AKIA<t15>",
        "AKIA<t20>",
        "QQAKIA<t16>",
        "AKIA<t9>EXAMPLE",
        "<b60>/AKIA<t16>+<b60>",
        "ghp_" + "x" * 36,
        "sk_live_" + "X" * 24,
        "dop_v1_" + "0" * 64,
        "glpat-" + "paste-the-new-one-in-here",
        "github_pat_" + "from_the_settings_" * 5,
        "npm_config_global_prefix_of_this_whole_machine",
        "TASK<h32>",
        "https://akab-<l16>-<l16>.luna.akamaiapis.net",
        "pk_live_<a24>",
        "s.getElementsByTagNameNSAll s.createMediaElementSource(x)",
        "4b1d<h38> API-REFERENCEDOCUMENTATIONPAGES",
        "<b30>+<b33>\nEAAA<a60>\n<b30>/<b33>\n",
        "EAAA" + "AAAB" * 15,
        "SK" + "a" * 32,
        "rnd_<h32> rnd_<l26>",
        "1767225600123456|<uuid>",
        "hooks.slack.com/services/T00000000/B00000000/" + "X" * 24,
        "commit <h40> sha256:<h64> <uuid> <a64>",
    ]
    return [*cut_short, *map(dice, others)]
