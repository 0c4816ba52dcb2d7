"""The providers' formats: name, prefix, body. What each issues is stated apart, in bench/credential_samples.

In these expressions @a is a letter or digit, @l a small letter or digit, @h a hex digit, @b Base64, @u Base64url.
"""

import base64
import re
from collections.abc import Callable

from mcpfw.scanning.extents import Extent, followed_by
from mcpfw.scanning.public import is_uuid
from mcpfw.scanning.tokens import tokens

_ROWS = {
    "aws_access_key": r"""
        aws_access_key_id               A(?:KIA|SIA|BIA|CCA|3T[A-Z0-9])         [A-Z0-9]{16}
    """,
    "github_token": r"""
        github_token                    gh[pousr]_                              @a{36,}
        github_installation_token       ghs_[0-9]{1,12}_                        @u{12,200}\.@u{12,1000}\.@u{12,}
        github_fine_grained_token       github_pat_                             @a{22}_\w{20,}
    """,
    "firewall_secret": r"""
        firewall_operator_token         mcpfw_op_                               @h{64,}
        firewall_caller_key             mcpfw_key_                              @h{64,}
    """,
    "cloud_credential": r"""
        aws_bedrock_key                 ABSK                                    @b{100,}={0,2}
        aws_bedrock_session_key         bedrock-api-key-                        @b{100,}={0,2}
        aws_appsync_key                 da2-                                    @l{26}
        amazon_mws_token                amzn\.mws\.                             @uuid
        amazon_login_token              Atz[ar]\|                               @u{100,}
        google_api_key                  AIza                                    @u{35}
        google_client_secret            GOCSPX-                                 @u{28}
        google_access_token             ya29\.                                  [\w.-]{50,}
        google_refresh_token            1//0                                    @u{40,}
        azure_storage_key               AccountKey=                             @b{86}==
        azure_shared_access_key         SharedAccessKey=                        @b{43}=
        azure_client_secret             [\w.~-]{3}[0-9]Q~                       [\w.~-]{31,34}
        alibaba_access_key              LTAI                                    @a{12,20}
        tencent_secret_id               AKID                                    @a{32}
        yandex_api_key                  AQVN                                    @u{35,38}
        digitalocean_token              do[por]_v1_                             @h{64}
        heroku_token                    HRKU-                                   @u{36,}
        scalingo_token                  tk-us-                                  @u{48}
        fly_token                       fo1_                                    @u{43}
        fly_macaroon                    fm[12][ar]?_                            @b{100,}={0,2}
        netlify_token                   nf[pcoub]_                              @a{36}
        render_key                      rnd_                                    @a{28}
        vercel_token                    vc[piakr]_                              @a{56}
        vercel_blob_token               vercel_blob_rw_                         @a{16}_@a{30,}
        deno_deploy_token               dd[po]_                                 @a{36}
        cloudflare_token                cf(?:ut|at)_                            @a{40,}
        cloudflare_origin_key           v1\.0-                                  @h{24}-@h{146}
        akamai_token                    akab-                                   @l{16}-@l{16}(?![\w.-]{0,8}akamaiapis)
        tailscale_key                   tskey-(?:auth|api|client|scim|webhook)- @a{8,20}-@a{20,}
        openshift_token                 sha256~                                 @u{43}
        terraform_token                 @a{14}\.atlasv1\.                       @u{60,}
        pulumi_token                    pul-                                    @h{40}
        infracost_key                   ico-                                    @a{32}
        vault_token                     hv[sbr]\.                               @u{24,}
        vault_legacy_token              s\.                                     @a{24}(?:\.@a{5})?
        doppler_token                   dp\.(?:pt|ct|sa|said|scim|audit)\.      @a{40,44}
        doppler_service_token           dp\.st\.(?:[a-z0-9_-]{2,35}\.)?         @a{40,44}
        onepassword_service_token       ops_eyJ                                 [\w+/-]{200,}={0,2}
        onepassword_secret_key          A3- [A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}
    """,
    "code_host_credential": r"""
        gitlab_personal_token           glpat-                                  @u{20,}(?:\.(?:@l{2}\.)?@l{9})?
        gitlab_deploy_token             gldt-                                   @u{20,}
        gitlab_runner_token             glrtr?-                                 @u{20,}(?:\.(?:@l{2}\.)?@l{9})?
        gitlab_runner_registration      GR1348941                               @u{20,}
        gitlab_trigger_token            glptt-                                  @u{20,}
        gitlab_job_token                glcbt-                                  @u{22,}
        gitlab_feed_token               glft-                                   @u{20,}
        gitlab_application_secret       gloas-                                  @u{64,}
        gitlab_agent_token              glagent-                                @u{50,}
        gitlab_scim_token               glsoat-                                 @u{20,}
        gitlab_mail_token               glimt-                                  @u{25,}
        gitlab_session                  _gitlab_session=                        @l{32}
        gitlab_workspace_token          glwt-                                   @u{20,}
        gitlab_feature_flag_token       glffct-                                 @u{20,}
        bitbucket_app_password          ATBB                                    @a{32}
        bitbucket_access_token          ATCTT3                                  [\w=-]{150,}
        bitbucket_server_token          BBDC-                                   @b{40,}
        sourcegraph_token               sgp_(?:local_)?                         @h{16}(?:_@h{40}|@h{24})
        circleci_token                  CCI(?:PAT|PRJ)_                         @a{20,24}_@h{40}
        buildkite_token                 bk(?:ua|aa|ar|ct|pt|pat|ps)_            @u{38,}(?:\.@u{8,})?
        harness_token                   [ps]at\.                                @u{20,24}\.@a{24}\.@a{20,}
        octopus_key                     API-                                    [A-Z0-9]{25,40}
        sonarqube_token                 sq[upa]_                                @h{40}
    """,
    "registry_credential": r"""
        npm_token                       npm_                                    @a{36}
        pypi_token                      pypi-AgE                                @u{60,}
        rubygems_key                    rubygems_                               @h{48}
        nuget_key                       oy2                                     @l{43}
        docker_personal_token           dckr_pat_                               @u{27,}
        docker_organization_token       dckr_oat_                               @u{27,}
        artifactory_key                 AKCp                                    @a{69}
        artifactory_reference_token     cmVmdGtu                                @a{56}
        clojars_token                   CLOJARS_                                @h{60}
    """,
    "ai_credential": r"""
        anthropic_key                   sk-ant-(?:api|admin|oat|ort)\d\d-       @u{80,}
        openrouter_key                  sk-or-v1-                               @h{64}
        huggingface_token               hf_                                     @a{34}
        huggingface_organization_token  api_org_                                @a{34}
        groq_key                        gsk_                                    @a{52}
        xai_key                         xai-                                    @a{80}
        perplexity_key                  pplx-                                   @a{48}
        replicate_token                 r8_                                     @a{37}
        cerebras_key                    csk-                                    @l{48}
        nvidia_key                      nvapi-                                  @u{64}
        together_key                    tgp_v1_                                 @u{43}
        anyscale_key                    esecret_                                @l{26}
        langsmith_key                   lsv2_(?:pt|sk)_                         @h{32}_@h{10}
        llamacloud_key                  llx-                                    @a{48}
        pinecone_key                    pcsk_                                   @a{5,7}_@a{50,}
        jina_key                        jina_                                   @h{32}@u{28}
        tavily_key                      tvly-(?:dev-|prod-)?                    @a{32,}
        runpod_key                      rpa_                                    @a{40,}
        e2b_key                         e2b_                                    @h{40}
    """,
    "payment_credential": r"""
        stripe_secret_key               sk_(?:live|test|prod|org)_              @a{24,}
        stripe_restricted_key           rk_(?:live|test|prod)_                  @a{24,}
        stripe_webhook_secret           whsec_                                  @b{32,}={0,2}
        square_access_token             sq0atp-                                 @u{22}
        square_oauth_token              E[AQ]AA                                 @u{60}
        square_application_secret       (?:sandbox-)?sq0cs[pb]-                 @u{43}
        braintree_token                 access_token\$(?:production|sandbox)\$  @l{16}\$@h{32}
        plaid_access_token              access-(?:production|development|sandbox)- @uuid
        flutterwave_key                 FLWSECK(?:_TEST)?-                      @h{32}-X
        paddle_key                      pdl_(?:live|sdbx)_apikey_               @l{26}_@a{22}_@a{3}
        mercadopago_token               APP_USR-                                [0-9]{12,16}-[0-9]{6}-@h{32}-[0-9]{6,12}
        xendit_key                      xnd_(?:production|development)_         @a{40,}
        shopify_access_token            shp(?:at|ca|pa)_                        @h{32}
        shopify_shared_secret           shpss_                                  @h{32}
    """,
    "messaging_credential": r"""
        slack_bot_token                 xoxb-                                   [0-9]{8,14}-(?:[0-9]{8,14}-)?@a{18,}
        slack_user_token                xox[pcsoe]-                             [0-9]{1,14}-(?:[0-9]{1,14}-){1,2}@a{16,}
        slack_workspace_token           (?:xox[ar]|xwfp)-(?:\d-)?               @a{8}[A-Za-z0-9-]*
        slack_app_token                 xapp-\d-                                [A-Z0-9]{9,12}-[0-9]{10,14}-@a{32,}
        slack_refresh_token             xoxe(?:\.xox[bp])?-(?:\d-)?             @a{24,}
        slack_webhook                   hooks\.slack\.com/services/             @b{40,}
        slack_workflow_hook             hooks\.slack\.com/(?:workflows|triggers)/ @b{40,}
        discord_webhook                 discord(?:app)?\.com/api/webhooks/      [0-9]{17,20}/@u{60,}
        teams_webhook                   webhook\.office\.com/webhookb2/ @uuid[\x40]@uuid/IncomingWebhook/@h{32}/@uuid
        feishu_webhook                  open-apis/bot/v2/hook/                  @uuid
        dingtalk_webhook                robot/send\?access_token=               @h{64}
        telegram_bot_token              (?:bot)?[0-9]{6,12}:AA                  @u{32,34}
        twilio_api_key                  SK                                      [0-9a-f]{32}
        sendgrid_key                    SG\.                                    @u{22}\.@u{43}
        brevo_key                       x(?:key|smtp)sib-                       @h{64}-@a{16}
        mailersend_token                mlsn\.                                  @h{64}
        facebook_access_token           EAA                                     @a{80,}
        facebook_app_token              [0-9]{15,16}\|                          @u{27,40}(?![\w|-])
    """,
    "database_credential": r"""
        planetscale_password            pscale_pw_                              @u{32,}
        planetscale_token               pscale_(?:tkn|oauth)_                   @u{32,}
        supabase_access_token           sbp_(?:oauth_)?                         @h{40}
        supabase_secret_key             sb_secret_                              @u{31,}
        neon_key                        napi_                                   @l{64}
        neon_password                   npg_                                    @a{12}
        aiven_password                  AVNS_                                   @u{19}
        databricks_token                dapi                                    [0-9a-f]{32}(?:-\d)?
        astra_token                     AstraCS:                                @a{24}:@h{64}
        cockroachdb_key                 CCDB1_                                  @a{22}_@a{40}
        xata_key                        xau_                                    @a{32,33}
        clickhouse_key                  4b1d                                    @a{38}
    """,
    "saas_credential": r"""
        atlassian_token                 ATATT3                                  [\w=-]{150,}
        notion_token                    ntn_                                    [0-9]{11}@a{35}
        notion_legacy_token             secret_                                 @a{43}
        linear_key                      lin_(?:api|oauth)_                      @a{40,}
        figma_token                     figd_                                   @u{40,}
        airtable_token                  pat@a{14}\.                             @h{64}
        hubspot_token                   pat-(?:na|eu)\d-                        @uuid
        postman_key                     PMAK-                                   @h{24}-@h{34}
        contentful_token                CFPAT-                                  @u{43,}
        typeform_token                  tfp_                                    @a{40,48}_@a{10,16}
        dropbox_token                   sl\.(?:u\.)?                            @u{130,}
        mapbox_secret_token             sk\.eyJ                                 @u{40,400}\.@u{22}
        sentry_user_token               sntry[uai]_                             @h{64}
        sentry_organization_token       sntrys_eyJ                              @b{40,400}={0,2}_@b{43}
        grafana_service_token           glsa_                                   @a{32}_@h{8}
        grafana_cloud_token             glc_                                    @b{32,}={0,2}
        grafana_legacy_key              eyJrIjoi                                @b{50,}={0,2}
        newrelic_user_key               NRAK-                                   [A-Z0-9]{27}
        newrelic_insights_key           NRI[IQ]-                                @u{32}
        dynatrace_token                 dt0[cs]\d\d\.                           [A-Z0-9]{8,24}\.[A-Z0-9]{64}
        posthog_personal_key            ph[xsar]_                               @a{43,}
        prefect_key                     pn[ub]_                                 @a{36}
        apify_token                     apify_api_                              @a{36}
        readme_key                      rdme_                                   @l{70}
        frameio_token                   fio-u-                                  @u{64}
        adobe_client_secret             p8e-                                    @u{32}
        shippo_token                    shippo_(?:live|test)_                   @h{40}
        easypost_key                    EZ[AT]K                                 @a{54}
        duffel_token                    duffel_(?:live|test)_                   @u{43}
        adafruit_key                    aio_                                    @a{28}
        authress_key (?:sc|ext|scauth|authress)_@a{5,30}\.@a{4,6}\.acc[_-] @u{5,40}\.[\w+/-]{30,}={0,2}
        settlemint_token                sm_[pas]at_                             @a{16,}
    """,
    "private_key": r"""
        age_secret_key                  AGE-SECRET-KEY-1                        [A-Z0-9]{58}
    """,
}

# The formats whose match is not the whole secret.
_EXTENTS = {
    "aws_access_key_id": Extent(partner="base64_secret"),
    "akamai_token": Extent(partner="base64_secret"),
    "alibaba_access_key": Extent(partner="alphanumeric_secret"),
    "tencent_secret_id": Extent(partner="alphanumeric_secret"),
    "twilio_api_key": Extent(partner="alphanumeric_secret"),
    "teams_webhook": followed_by(rb"(?:/[\w-]++)?"),  # a signature may follow
}


def _is_not_padding(body: bytes) -> bool:
    """Base64 of binary data has `EAAA` wherever zeros start, and then more of them."""
    return b"AAAA" not in body[4:]


def _is_not_a_cursor(body: bytes) -> bool:
    """A paging token may also be the Base64 of JSON that starts with `k`. Grafana's has the key's name next."""
    start = base64.b64decode(body[:48])
    return not start.isascii() or re.match(rb'[A-Za-z0-9]{32}","n', start) is not None


def _any(body: bytes) -> bool:
    return True


# The formats whose prefix also starts ordinary words or data. Their body must be random, and pass this check.
_CHECKS: dict[str, Callable[[bytes], bool]] = {
    "clickhouse_key": lambda body: re.fullmatch(rb"[0-9a-f]+", body) is None,
    "facebook_access_token": _is_not_padding,
    "facebook_app_token": lambda body: not is_uuid(body.decode()),
    "grafana_cloud_token": _any,
    "grafana_legacy_key": _is_not_a_cursor,
    "notion_legacy_token": _any,
    "octopus_key": _any,
    "slack_workspace_token": _any,
    "square_oauth_token": _is_not_padding,
    "twilio_api_key": _any,
    "vault_legacy_token": _any,
}

PROVIDERS = tuple(token for signal, rows in _ROWS.items() for token in tokens(signal, rows, _EXTENTS, _CHECKS))
